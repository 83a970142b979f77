//! Lines run together, for formats that must read the same wherever their line breaks fall.

use super::format::Row;
use crate::evidence::Citation;

/// A citation from a longer line quotes only the part that matters.
const LONGEST_CITED: usize = 200;

pub struct Flat<'a> {
    pub text: String,
    rows: &'a [&'a Row<'a>],
    starts: Vec<usize>,
}

impl<'a> Flat<'a> {
    /// Each line is followed by `separator`.
    pub fn new(rows: &'a [&'a Row<'a>], separator: char) -> Self {
        let (mut text, mut starts) = (String::new(), Vec::new());
        for row in rows {
            starts.push(text.len());
            text.push_str(&row.text);
            text.push(separator);
        }
        Flat { text, rows, starts }
    }

    /// The line in which this part of `text` starts.
    pub fn cite(&self, part: std::ops::Range<usize>) -> Citation {
        let index = self.starts.partition_point(|start| *start <= part.start).saturating_sub(1);
        match self.rows.get(index) {
            Some(row) if row.text.len() <= LONGEST_CITED => row.citation(),
            Some(row) => {
                let quoted = self.text.get(part).unwrap_or_default().replace('\n', " ");
                Citation::new(row.source, Some(row.number), quoted.trim())
            }
            None => Citation::default(),
        }
    }
}
