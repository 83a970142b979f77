//! Finds printed stacks and listings in repaired lines. One file reads one format.

use crate::evidence::{Evidence, Line};

/// Lower-case texts that mark a format. Of a large log, readers see only the lines around them.
pub fn literals() -> Vec<&'static str> {
    Vec::new()
}

/// Whether a line opens a record of some format, and so cannot be the rest of a wrapped line.
pub fn opens_record(_text: &str) -> bool {
    false
}

/// Gives the processes and facts that `lines` show, and marks lines as `handled` or `listing`.
/// A gap in the line numbers is a blank line or a part of a large log that was skipped.
pub fn read(_source: &str, _lines: &mut [Line]) -> Evidence {
    Evidence::default()
}
