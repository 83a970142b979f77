//! What is kept of a log: the lines that matter and their surroundings, never the whole.

use serde::{Deserialize, Serialize};

use super::fact::Citation;
use super::host::Host;
use super::omission::is_default;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Log {
    pub source: String,
    /// How many lines the file has.
    pub length: u64,
    /// In the file's order.
    pub lines: Vec<Line>,
}

/// A line as its program printed it: unquoted, unwrapped and without the launcher's prefix.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    /// Where it starts in the user's file. Lines that were run together share a number.
    #[serde(rename = "line")]
    pub number: u64,
    /// Trimmed, with each run of blanks made one space.
    pub text: String,
    /// How many columns of blanks stood before `text`, after any prefix.
    #[serde(skip_serializing_if = "is_default")]
    pub indent: u16,
    #[serde(skip_serializing_if = "is_default")]
    pub rank: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub host: Option<Host>,
    #[serde(skip_serializing_if = "is_default")]
    pub pid: Option<u32>,
    /// `2024-05-07T21:02:19`, in whatever zone the log uses.
    #[serde(skip_serializing_if = "is_default")]
    pub time: Option<String>,
    /// How many like it were dropped between the first and this one.
    #[serde(skip_serializing_if = "is_default")]
    pub repeats: u64,
    /// Part of an error that the program caught and logged.
    #[serde(skip_serializing_if = "is_default")]
    pub handled: bool,
    /// Source code, a script or a command, which only mentions what it seems to report.
    #[serde(skip_serializing_if = "is_default")]
    pub listing: bool,
    /// Byte offsets in `text` at which wrapped lines were joined.
    #[serde(skip_serializing_if = "is_default")]
    pub joints: Vec<usize>,
}

impl Line {
    pub fn cite(&self, source: &str) -> Citation {
        Citation::new(source, Some(self.number), self.text.trim())
    }
}
