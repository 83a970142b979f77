//! Named findings that rules can ask for, and the lines that back them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::omission::is_default;

/// A line of a log, or a statement about a core or a live process.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Citation {
    pub source: String,
    /// Counts from 1 in the file as the user has it; `None` where the source is not text.
    pub line: Option<u64>,
    pub text: String,
}

impl Citation {
    pub fn new(source: &str, line: Option<u64>, text: impl Into<String>) -> Self {
        Citation { source: source.into(), line, text: text.into() }
    }
}

/// The `[[fact]]` tables in `rules/` list the names, and the values that each one has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fact {
    pub name: String,
    pub values: BTreeMap<String, String>,
    /// The id of the thread that it is about.
    #[serde(skip_serializing_if = "is_default")]
    pub thread: Option<u64>,
    pub evidence: Vec<Citation>,
}

impl Fact {
    pub fn new(name: &str) -> Self {
        Fact { name: name.into(), ..Fact::default() }
    }

    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.values.insert(key.into(), value.to_string());
        self
    }

    /// Like [`Fact::with`], for a value that may be unknown.
    pub fn with_known(self, key: &str, value: Option<impl ToString>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    pub fn citing(mut self, citation: Citation) -> Self {
        self.evidence.push(citation);
        self
    }

    pub fn value(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }
}
