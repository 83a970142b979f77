//! Many regexes that are tried together. Each is compiled when a text first holds its literal.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow};
use foldhash::HashMap;
use rayon::prelude::*;
use regex::bytes::{Regex, RegexBuilder};

use super::shorthands::Shorthands;
use super::{latin1, literals};

pub type Captures = Vec<(String, String)>;

/// The literals of the built-in patterns, sorted by pattern. `build.rs` derives them.
const DERIVED: &[(&str, &[&str])] = include!(concat!(env!("OUT_DIR"), "/literals.rs"));

type Start = [u8; literals::SHORTEST];

pub struct PatternSet {
    shorthands: Arc<Shorthands>,
    patterns: Vec<(String, OnceLock<Option<Regex>>)>,
    numbers: HashMap<String, usize>,
    index: OnceLock<Index>,
}

struct Index {
    /// Sorted, and in lower case.
    literals: Vec<String>,
    /// The numbers of each literal's patterns.
    users: Vec<Vec<usize>>,
    /// The patterns that have no literal, and are tried on every text.
    always: Vec<usize>,
    /// The literals by their first bytes. An automaton of all the literals would take longer to
    /// build than the rest of a run.
    by_start: HashMap<Start, Range<usize>>,
}

impl PatternSet {
    pub fn new(shorthands: &Arc<Shorthands>) -> Self {
        let (patterns, numbers, index) = Default::default();
        PatternSet { shorthands: shorthands.clone(), patterns, numbers, index }
    }

    /// Gives the pattern's number.
    pub fn add(&mut self, source: &str) -> usize {
        *self.numbers.entry(source.into()).or_insert_with(|| {
            self.patterns.push((source.into(), OnceLock::new()));
            self.patterns.len() - 1
        })
    }

    pub fn count(&self) -> usize {
        self.patterns.len()
    }

    pub fn number_of(&self, source: &str) -> Option<usize> {
        self.numbers.get(source).copied()
    }

    pub fn literals(&self) -> &[String] {
        &self.index().literals
    }

    /// The patterns that need the literal of this index.
    pub fn users_of(&self, literal: usize) -> &[usize] {
        self.index().users.get(literal).map_or(&[], Vec::as_slice)
    }

    /// The patterns that could match this text or a part of it, in order.
    pub fn candidates(&self, text: &str) -> Vec<usize> {
        let index = self.index();
        let text = text.as_bytes().to_ascii_lowercase();
        let mut numbers = index.always.clone();
        for (at, start) in text.array_windows().enumerate() {
            let alike = index.by_start.get::<Start>(start).cloned().unwrap_or_default();
            let found = alike.filter(|it| text[at..].starts_with(index.literals[*it].as_bytes()));
            numbers.extend(found.flat_map(|literal| &index.users[literal]));
        }
        numbers.sort_unstable();
        numbers.dedup();
        numbers
    }

    /// Where the pattern's first match starts.
    pub fn position(&self, number: usize, text: &str) -> Option<usize> {
        Some(self.regex(number)?.find(text.as_bytes())?.start())
    }

    pub fn is_match(&self, number: usize, text: &str) -> bool {
        self.regex(number).is_some_and(|regex| regex.is_match(text.as_bytes()))
    }

    pub fn captures(&self, number: usize, text: &str) -> Option<Captures> {
        Some(self.split(number, text)?.0)
    }

    /// The captures of the first match, and the text after it.
    pub fn split<'t>(&self, number: usize, text: &'t str) -> Option<(Captures, &'t str)> {
        let regex = self.regex(number)?;
        let found = regex.captures(text.as_bytes())?;
        let named = |name: &str| {
            Some((name.into(), String::from_utf8_lossy(found.name(name)?.as_bytes()).into_owned()))
        };
        let rest = &text[text.ceil_char_boundary(found.get_match().end())..];
        Some((regex.capture_names().flatten().filter_map(named).collect(), rest))
    }

    /// The names that a sound pattern captures. One that logs are searched for needs a literal.
    pub fn check(&self, source: &str, is_searched: bool) -> Result<Vec<String>> {
        if is_searched {
            self.literals_of(source)?;
        }
        Ok(self.compile(source)?.capture_names().flatten().map(String::from).collect())
    }

    fn index(&self) -> &Index {
        if let Some(index) = self.index.get() {
            return index;
        }
        // Not inside `get_or_init`: a thread that waits for others takes new work, which could wait for it.
        let derived: Vec<_> =
            self.patterns.par_iter().map(|(source, _)| self.literals_of(source)).collect();
        let (mut users, mut always) = (BTreeMap::<String, Vec<usize>>::new(), Vec::new());
        for (number, literals) in derived.into_iter().enumerate() {
            always.extend(literals.is_err().then_some(number));
            for literal in literals.unwrap_or_default() {
                users.entry(literal).or_default().push(number);
            }
        }
        let (literals, users): (Vec<String>, _) = users.into_iter().unzip();
        let mut by_start = HashMap::<Start, Range<usize>>::default();
        for (at, literal) in literals.iter().enumerate() {
            if let Some(start) = literal.as_bytes().first_chunk() {
                by_start.entry(*start).or_insert(at..at).end = at + 1;
            }
        }
        self.index.get_or_init(|| Index { literals, users, always, by_start })
    }

    fn literals_of(&self, source: &str) -> Result<Vec<String>> {
        let found = match DERIVED.binary_search_by_key(&source, |(source, _)| source) {
            Ok(at) if self.shorthands.is_as_built(source) => {
                Some(DERIVED[at].1.iter().map(|it| it.to_string()).collect())
            }
            _ => literals::of(&self.shorthands.expand(source)?).map_err(|error| reason(&error))?,
        };
        found.filter(|found: &Vec<_>| !found.is_empty()).map(latin1::literals).with_context(|| {
            format!(
                "each alternative needs {} plain characters in a row, for logs to be searched by",
                literals::SHORTEST
            )
        })
    }

    fn regex(&self, number: usize) -> Option<&Regex> {
        let (source, regex) = self.patterns.get(number)?;
        regex.get_or_init(|| self.compile(source).ok()).as_ref()
    }

    fn compile(&self, source: &str) -> Result<Regex> {
        let regex = RegexBuilder::new(&latin1::regex(&self.shorthands.expand(source)?))
            .unicode(false)
            .build();
        regex.map_err(|error| reason(&error))
    }
}

/// The last line of a regex error; the others redraw the pattern.
fn reason(error: &impl ToString) -> anyhow::Error {
    anyhow!(
        "{}",
        error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ")
    )
}
