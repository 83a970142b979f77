//! The `when` of a rule, as it is written.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::comparison::Comparison;
use super::list::{List, TextOr};
use super::wording::Gravity;
use crate::evidence::Sender;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Condition {
    pub scope: Option<Scope>,
    pub line: List<String>,
    pub message: List<String>,
    pub gravity: List<Gravity>,
    pub count: Option<u64>,
    pub distinct: BTreeMap<String, usize>,
    pub after: List<String>,
    pub before: List<String>,
    pub within: Option<u64>,
    pub near_end: Option<u64>,
    pub last: Option<u64>,
    pub signal: List<String>,
    pub code: List<String>,
    pub address: List<AddressKind>,
    pub sender: List<Sender>,
    pub cpu: List<String>,
    pub os: List<String>,
    pub stack: Vec<StackItem>,
    pub fact: Option<String>,
    #[serde(rename = "where")]
    pub values: BTreeMap<String, String>,
    pub compare: List<Comparison>,
    pub finding: List<String>,
    pub all: List<Condition>,
    pub any: List<Condition>,
    pub unless: List<Condition>,
    pub also: List<Condition>,
}

impl Condition {
    pub fn asks_of_a_process(&self) -> bool {
        let texts = [&self.signal, &self.code, &self.cpu, &self.os];
        texts.iter().any(|list| !list.is_empty())
            || !(self.address.is_empty() && self.sender.is_empty() && self.stack.is_empty())
    }

    /// This condition and all that it holds, at any depth. Each comes with whether a condition
    /// around it has already picked the line that it is about.
    pub fn parts(&self) -> Vec<(&Condition, bool)> {
        let mut parts = Vec::new();
        self.add_parts(false, &mut parts);
        parts
    }

    fn add_parts<'a>(&'a self, has_line: bool, parts: &mut Vec<(&'a Condition, bool)>) {
        let has_line = has_line && self.shares_a_line();
        let passes_line = has_line || (self.shares_a_line() && self.picks_a_line());
        parts.push((self, has_line));
        self.nested().for_each(|part| part.add_parts(passes_line, parts));
    }

    fn nested(&self) -> impl Iterator<Item = &Condition> {
        [&self.all, &self.any, &self.unless, &self.also].into_iter().flat_map(|list| list.iter())
    }

    pub fn picks_a_line(&self) -> bool {
        !self.line.is_empty() || self.asks_of_a_block()
    }

    pub fn asks_of_a_block(&self) -> bool {
        !self.message.is_empty() || !self.gravity.is_empty()
    }

    /// Such a condition is tried after those of all other rules.
    pub fn asks_of_findings(&self) -> bool {
        !self.finding.is_empty() || self.nested().any(Condition::asks_of_findings)
    }

    pub fn shares_a_line(&self) -> bool {
        matches!(self.scope, None | Some(Scope::Line))
    }

    /// Whether it asks where a line stands.
    pub fn places_a_line(&self) -> bool {
        !self.after.is_empty() || !self.before.is_empty() || self.near_end.or(self.last).is_some()
    }

    /// Each line pattern, with whether logs must be searched for it.
    pub fn line_patterns(&self, has_line: bool) -> impl Iterator<Item = (&String, bool)> {
        let others = self.after.iter().chain(self.before.iter()).map(|pattern| (pattern, true));
        self.line.iter().map(move |pattern| (pattern, !has_line)).chain(others)
    }

    pub fn frame_patterns(&self) -> impl Iterator<Item = &FramePattern> {
        self.stack.iter().filter_map(|item| match item {
            TextOr::Table(frame) => Some(frame),
            TextOr::Text(_) => None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    Line,
    Thread,
    Process,
    Job,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AddressKind {
    Null,
    Other,
    Unknown,
}

/// A frame, or one of the marks [`GAP`] and [`TOP`].
pub type StackItem = TextOr<FramePattern>;
pub const GAP: &str = "...";
pub const TOP: &str = "^";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FramePattern {
    pub function: List<String>,
    pub module: List<String>,
    pub file: List<String>,
    pub class: List<String>,
    pub not: List<String>,
    pub repeat: bool,
    /// A guessed frame will do.
    pub guess: bool,
    #[serde(rename = "as")]
    pub capture: Option<String>,
}
