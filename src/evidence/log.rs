//! What is kept of a log: the lines that matter and their surroundings, never the whole.

use serde::{Deserialize, Serialize};

use super::fact::Citation;
use super::host::Host;
use super::moment::Moment;
use super::omission::is_default;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Log {
    pub source: String,
    /// How many lines the file has.
    pub length: u64,
    /// In the file's order.
    pub lines: Vec<Line>,
    #[serde(skip_serializing_if = "is_default")]
    pub departure: Option<Box<Departure>>,
}

/// Where a run left the path of a good one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Departure {
    /// This run's last line on that path.
    pub last_shared: Option<Citation>,
    /// What the good run printed next, and this one never did.
    pub expected: Citation,
    /// This run's first line after that which the good one has nothing like.
    pub instead: Option<Citation>,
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
    /// With its time stamp and its own blanks, where it had a stamp or a run of blanks inside.
    #[serde(skip_serializing_if = "is_default")]
    pub written: Option<Box<str>>,
    /// How many columns of blanks stood before `text`, after any prefix.
    #[serde(skip_serializing_if = "is_default")]
    pub indent: u16,
    #[serde(skip_serializing_if = "is_default")]
    pub rank: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub host: Option<Host>,
    #[serde(skip_serializing_if = "is_default")]
    pub pid: Option<u32>,
    /// `2024-05-07T21:02:19`, and then the zone's offset if the log gives one.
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
    /// Neither progress nor a reason: a warning, a frame, a launcher's report, an epilogue.
    #[serde(skip_serializing_if = "is_default")]
    pub aside: bool,
    /// A good run printed lines like it too.
    #[serde(skip_serializing_if = "is_default")]
    pub usual: bool,
    /// Of the file's lines between the kept line before and this one, how many are no ordinary output.
    #[serde(skip_serializing_if = "is_default")]
    pub quiet_dropped: u64,
    /// Byte offsets in `text` at which wrapped lines were joined.
    #[serde(skip_serializing_if = "is_default")]
    pub joints: Vec<usize>,
}

/// A line that was joined more often than this is read only whole and piece by piece.
const MOST_JOINTS: usize = 6;

impl Line {
    pub fn moment(&self) -> Option<Moment> {
        Moment::parse(self.time.as_deref()?)
    }

    /// Nothing that the readers saw says that it is anything but the program's ordinary output.
    pub fn may_be_ordinary(&self) -> bool {
        !(self.aside || self.listing || self.handled) && self.text.contains(char::is_alphanumeric)
    }

    /// How many lines of ordinary output stood between the kept line before and this one.
    pub fn ordinary_dropped(&self, previous: &Line) -> u64 {
        let between = self.number.saturating_sub(previous.number).saturating_sub(1);
        between.saturating_sub(self.quiet_dropped)
    }

    /// The line whole, then each stretch between its joints, in case they were never one line.
    pub fn readings(&self) -> impl Iterator<Item = &str> {
        let ends = || self.joints.iter().copied().chain([self.text.len()]);
        let reach = if self.joints.len() > MOST_JOINTS { 1 } else { MOST_JOINTS };
        let starts =
            (!self.joints.is_empty()).then_some(0).into_iter().chain(self.joints.iter().copied());
        let stretches = starts.enumerate().flat_map(move |(skipped, start)| {
            ends().skip(skipped).take(reach).filter_map(move |end| self.text.get(start..end))
        });
        std::iter::once(self.text.as_str()).chain(stretches.map(str::trim))
    }

    /// As it stands in the log, but for the launcher's label.
    pub fn as_written(&self) -> String {
        let indented = || " ".repeat(self.indent.into()) + &self.text;
        self.written.as_deref().map_or_else(indented, String::from)
    }

    pub fn cite(&self, source: &str) -> Citation {
        Citation::new(source, Some(self.number), self.text.trim())
    }
}
