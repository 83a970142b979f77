//! The regexes of all conditions, by what they are tried on.

use std::sync::Arc;

use super::condition::Condition;
use super::pattern_set::{Captures, PatternSet};
use super::shorthands::Shorthands;
use crate::evidence::Line;

pub struct Patterns {
    pub shorthands: Arc<Shorthands>,
    /// Logs are searched for these.
    pub lines: PatternSet,
    /// These are tried on the messages of error blocks.
    pub messages: PatternSet,
    /// These are tried one at a time, on a line that another has picked or on a fact's value.
    pub refinements: PatternSet,
}

impl Patterns {
    pub fn new<'a>(
        conditions: impl Iterator<Item = (&'a Condition, bool)>,
        shorthands: Arc<Shorthands>,
    ) -> Self {
        let [mut lines, mut messages, mut refinements] =
            [(); 3].map(|()| PatternSet::new(&shorthands));
        for (condition, has_line) in conditions {
            for (source, is_searched) in condition.line_patterns(has_line) {
                if is_searched { &mut lines } else { &mut refinements }.add(source);
            }
            for source in condition.message.iter() {
                messages.add(source);
            }
            for source in condition.values.values() {
                refinements.add(&whole(source));
            }
        }
        Patterns { shorthands, lines, messages, refinements }
    }

    /// A number for the set of that literal's patterns that match the line, unless it is empty.
    /// One pattern's number would not do: its many lines could crowd out a rarer one's.
    pub fn matching_set(&self, literal: usize, line: &Line) -> Option<usize> {
        let matches = |number: &usize| line.readings().any(|it| self.lines.is_match(*number, it));
        self.lines.index().users_of(literal).iter().copied().filter(matches).reduce(
            |set, number| {
                (set.wrapping_add(1)).wrapping_mul(self.lines.count()).wrapping_add(number)
            },
        )
    }

    /// Each line pattern that matches, by number.
    pub fn all_matching(&self, line: &Line) -> Vec<(usize, Captures)> {
        let captured = |number: usize| {
            Some((number, line.readings().find_map(|text| self.lines.captures(number, text))?))
        };
        self.lines.candidates(&line.text).into_iter().filter_map(captured).collect()
    }

    /// Matches a pattern against a line that another pattern has picked.
    pub fn refine(&self, source: &str, line: &Line) -> Option<Captures> {
        let number = self.refinements.number_of(source)?;
        line.readings().find_map(|text| self.refinements.captures(number, text))
    }

    /// Matches a `where` pattern against the whole of a fact's value.
    pub fn match_value(&self, source: &str, value: &str) -> Option<Captures> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_| ".contains(&byte);
        if source.bytes().all(is_plain) {
            return source.split('|').any(|choice| choice == value).then(Vec::new);
        }
        self.refinements.captures(self.refinements.number_of(&whole(source))?, value)
    }
}

pub fn whole(source: &str) -> String {
    format!("^(?s:{source})$")
}
