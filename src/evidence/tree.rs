//! The stacks of many processes merged into one tree.

use serde::{Deserialize, Serialize};

use super::ranks;

/// The tree is a flat list in drawing order: each node is followed by its callees, the smallest
/// group first. A list has no nesting for a deep stack to overflow.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallNode {
    /// 0 for an outermost frame.
    pub depth: usize,
    pub function: String,
    /// `file.c:12`, where all members agree on it.
    pub place: Option<String>,
    /// How many processes pass through this frame.
    pub processes: usize,
    /// Their ranks as ranges (`0-3,7`); empty where none is known.
    pub ranks: String,
}

impl CallNode {
    /// `ranks 0-3`, or a count where the ranks are unknown or too scattered to read.
    pub fn members(&self) -> String {
        match (self.ranks.len(), self.processes) {
            (0, 1) => "1 process".into(),
            (0, count) => format!("{count} processes"),
            (..=ranks::LONGEST_RANGES, _) => ranks::phrase(&self.ranks),
            (_, count) => format!("{count} ranks"),
        }
    }
}
