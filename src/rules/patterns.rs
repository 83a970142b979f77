//! The regexes of all rules. Each is compiled when a line first holds its literal.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use foldhash::HashMap;
use rayon::prelude::*;
use regex::bytes::{Regex, RegexBuilder};

use super::condition::Condition;
use super::{latin1, literals};
use crate::evidence::Line;

pub type Captures = Vec<(String, String)>;

/// A line that was joined more often than this is tried only whole and piece by piece.
const MOST_JOINTS: usize = 6;

pub struct Patterns {
    phrases: BTreeMap<String, Vec<String>>,
    lines: Vec<Pattern>,
    line_numbers: HashMap<String, usize>,
    /// Patterns that are tried only on a line that another has matched, and so need no literal.
    refinements: HashMap<String, Pattern>,
    values: HashMap<String, Pattern>,
    index: OnceLock<Index>,
}

struct Pattern {
    source: String,
    regex: OnceLock<Option<Regex>>,
}

struct Index {
    literals: Vec<String>,
    /// For each literal, the numbers of the patterns that it stands for.
    patterns: Vec<Vec<usize>>,
    /// The literals by their first bytes. Few lines get this far, and an automaton of all the
    /// literals would take longer to build than the rest of a run.
    by_start: HashMap<[u8; literals::SHORTEST], Range<usize>>,
}

impl Patterns {
    pub fn new<'a>(
        conditions: impl Iterator<Item = (&'a Condition, bool)>,
        phrases: BTreeMap<String, Vec<String>>,
    ) -> Self {
        let pattern = |source: String| Pattern { source, regex: OnceLock::new() };
        let (mut lines, mut line_numbers, mut values) =
            (Vec::new(), HashMap::default(), HashMap::default());
        let mut refinements = HashMap::default();
        for (condition, has_line) in conditions {
            for (source, is_searched) in condition.line_patterns(has_line) {
                if is_searched {
                    line_numbers.entry(source.clone()).or_insert_with(|| {
                        lines.push(pattern(source.clone()));
                        lines.len() - 1
                    });
                } else {
                    refinements.insert(source.clone(), pattern(source.clone()));
                }
            }
            values.extend(
                condition.values.values().map(|source| (source.clone(), pattern(whole(source)))),
            );
        }
        Patterns { phrases, lines, line_numbers, refinements, values, index: OnceLock::new() }
    }

    pub fn number_of(&self, source: &str) -> Option<usize> {
        self.line_numbers.get(source).copied()
    }

    /// A line that holds none of these, in any case, matches no pattern.
    pub fn literals(&self) -> &[String] {
        &self.index().literals
    }

    /// A number for the set of that literal's patterns that match the line, unless it is empty.
    /// One pattern's number would not do: its many lines could crowd out a rarer one's.
    pub fn matching_set(&self, literal: usize, line: &Line) -> Option<usize> {
        let matches = |number: &usize| {
            let regex = self.lines.get(*number).and_then(|pattern| self.regex(pattern));
            regex.is_some_and(|regex| readings(line).any(|text| regex.is_match(text.as_bytes())))
        };
        let numbers = self.index().patterns.get(literal)?.iter().copied().filter(matches);
        numbers.reduce(|set, number| {
            (set.wrapping_add(1)).wrapping_mul(self.lines.len()).wrapping_add(number)
        })
    }

    /// Each pattern that matches the line, by number.
    pub fn all_matching(&self, line: &Line) -> Vec<(usize, Captures)> {
        let index = self.index();
        let text = line.text.as_bytes().to_ascii_lowercase();
        let mut numbers: Vec<usize> = Vec::new();
        for rest in (0..text.len()).map(|at| &text[at..]) {
            let alike = rest
                .first_chunk()
                .and_then(|start| index.by_start.get(start))
                .cloned()
                .unwrap_or_default();
            let found =
                alike.filter(|literal| rest.starts_with(index.literals[*literal].as_bytes()));
            numbers.extend(found.flat_map(|literal| &index.patterns[literal]));
        }
        numbers.sort_unstable();
        numbers.dedup();
        let captured = |number: usize| {
            let regex = self.regex(self.lines.get(number)?)?;
            Some((number, readings(line).find_map(|text| captures(regex, text))?))
        };
        numbers.into_iter().filter_map(captured).collect()
    }

    /// Matches a pattern against a line that another pattern has picked.
    pub fn refine(&self, source: &str, line: &Line) -> Option<Captures> {
        let regex = self.regex(self.refinements.get(source)?)?;
        readings(line).find_map(|text| captures(regex, text))
    }

    /// Matches a `where` pattern against the whole of a fact's value.
    pub fn match_value(&self, source: &str, value: &str) -> Option<Captures> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_| ".contains(&byte);
        if source.bytes().all(is_plain) {
            return source.split('|').any(|choice| choice == value).then(Vec::new);
        }
        captures(self.regex(self.values.get(source)?)?, value)
    }

    /// The names that a sound line pattern captures.
    pub fn check_line(&self, source: &str, is_searched: bool) -> Result<Vec<String>> {
        if is_searched {
            self.literals_of(source)?;
        }
        self.capture_names(source)
    }

    pub fn check_value(&self, source: &str) -> Result<Vec<String>> {
        self.capture_names(&whole(source))
    }

    fn capture_names(&self, source: &str) -> Result<Vec<String>> {
        Ok(self.compile(source)?.capture_names().flatten().map(String::from).collect())
    }

    fn index(&self) -> &Index {
        if let Some(index) = self.index.get() {
            return index;
        }
        // Not inside `get_or_init`: a thread that waits for others takes new work, which could wait for it.
        let derived: Vec<_> =
            self.lines.par_iter().map(|pattern| self.literals_of(&pattern.source)).collect();
        let mut users = BTreeMap::<String, Vec<usize>>::new();
        for (number, literals) in derived.into_iter().enumerate() {
            for literal in literals.unwrap_or_default() {
                users.entry(literal).or_default().push(number);
            }
        }
        let (literals, patterns): (Vec<String>, _) = users.into_iter().unzip();
        let mut by_start = HashMap::<_, Range<usize>>::default();
        for (at, literal) in literals.iter().enumerate() {
            if let Some(start) = literal.as_bytes().first_chunk() {
                by_start.entry(*start).or_insert(at..at).end = at + 1;
            }
        }
        self.index.get_or_init(|| Index { literals, patterns, by_start })
    }

    fn literals_of(&self, source: &str) -> Result<Vec<String>> {
        let mut parser = regex_syntax::ParserBuilder::new().unicode(false).utf8(false).build();
        let parsed = parser.parse(&self.with_phrases(source)?).map_err(|error| reason(&error))?;
        literals::required(&parsed).map(latin1::literals).with_context(|| {
            format!(
                "each alternative needs {} plain characters in a row, for logs to be searched by",
                literals::SHORTEST
            )
        })
    }

    fn regex<'a>(&self, pattern: &'a Pattern) -> Option<&'a Regex> {
        pattern.regex.get_or_init(|| self.compile(&pattern.source).ok()).as_ref()
    }

    fn compile(&self, source: &str) -> Result<Regex> {
        RegexBuilder::new(&latin1::regex(&self.with_phrases(source)?))
            .unicode(false)
            .build()
            .map_err(|error| reason(&error))
    }

    fn with_phrases(&self, source: &str) -> Result<String> {
        let mut pattern = String::new();
        let mut rest = source;
        while let Some((head, tail)) = rest.split_once("%{") {
            let (name, tail) = tail.split_once('}').context("`%{` is not closed")?;
            let texts = self
                .phrases
                .get(name)
                .with_context(|| format!("no [phrases] table has `{name}`"))?;
            let choices: Vec<String> = texts.iter().map(|text| regex::escape(text)).collect();
            pattern.extend([head, "(?:", &choices.join("|"), ")"]);
            rest = tail;
        }
        // Lines have their curled quotes made plain, since editors and locales change them at will.
        Ok((pattern + rest).replace(['‘', '’'], "'").replace(['“', '”'], "\""))
    }
}

fn whole(source: &str) -> String {
    format!("^(?s:{source})$")
}

/// The last line of a regex error; the others redraw the pattern.
fn reason(error: &impl ToString) -> anyhow::Error {
    anyhow!(
        "{}",
        error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ")
    )
}

fn captures(regex: &Regex, text: &str) -> Option<Captures> {
    let found = regex.captures(text.as_bytes())?;
    let named = |name: &str| {
        Some((name.into(), String::from_utf8_lossy(found.name(name)?.as_bytes()).into_owned()))
    };
    Some(regex.capture_names().flatten().filter_map(named).collect())
}

/// The line whole, then each stretch between its joints, in case they were never one line.
fn readings(line: &Line) -> impl Iterator<Item = &str> {
    let ends = || line.joints.iter().copied().chain([line.text.len()]);
    let reach = if line.joints.len() > MOST_JOINTS { 1 } else { MOST_JOINTS };
    let starts =
        (!line.joints.is_empty()).then_some(0).into_iter().chain(line.joints.iter().copied());
    let stretches = starts.enumerate().flat_map(move |(skipped, start)| {
        ends().skip(skipped).take(reach).filter_map(move |end| line.text.get(start..end))
    });
    std::iter::once(line.text.as_str()).chain(stretches.map(str::trim))
}
