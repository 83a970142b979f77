//! The words and starts of lines that the rules know, as far as repairing and reading need them.

use crate::words::form;

/// In the starts of lines, `9` stands for any digit.
#[derive(Default)]
pub struct Vocabulary {
    /// Launchers' own messages, which may come through a rank's stream but are not that rank's.
    pub messages: Vec<String>,
    /// Other starts that are unlikely in the middle of a line.
    pub starts: Vec<String>,
    /// Lines that show that a launcher ran which labels output with bare numbers.
    pub label_signs: Vec<String>,
    /// Words that no line ends with.
    pub leading_on: Vec<String>,
    /// Words that a number follows.
    pub counted: Vec<String>,
    pub python_entries: Vec<String>,
    pub loud_levels: Vec<String>,
    pub quiet_levels: Vec<String>,
    /// Words that tell a fatal backtrace from one that goes with a warning, in lower case.
    pub fatal_backtraces: Vec<String>,
}

impl Vocabulary {
    pub(super) fn is_message(&self, text: &str) -> bool {
        has_start(text, &self.messages)
    }

    pub(super) fn is_start(&self, text: &str) -> bool {
        has_start(text, &self.starts) || self.is_message(text)
    }
}

pub fn has_start(text: &str, starts: &[String]) -> bool {
    starts.iter().any(|start| form(text, start).is_some())
}
