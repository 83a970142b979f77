//! What a reader declares about its format, and the lines that it is given.

use std::cell::Cell;
use std::ops::Deref;

use super::found::Found;
use crate::evidence::{Citation, Line};

pub struct Format {
    /// Lower-case texts, one of which any report has. With none, the reader sees every log.
    /// Two blanks, which make a text rarer in a large log, are one in a repaired line.
    pub literals: &'static [&'static str],
    /// Whether a line starts one of its records. Every line is asked, so no regex runs here.
    pub opens: fn(&str) -> bool,
    pub reach: Reach,
    pub read: fn(&[&Row], &mut Found),
}

/// Which lines a reader is given at a time.
pub enum Reach {
    /// The lines of each rank apart.
    Stream,
    /// All lines at once.
    Log,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Unread,
    /// Part of a report, so no later reader takes it for its own.
    Taken,
    Handled,
    Listing,
}

/// A line, and what the readers have made of it so far.
pub struct Row<'a> {
    pub source: &'a str,
    line: &'a Line,
    mark: Cell<Mark>,
}

impl<'a> Row<'a> {
    pub fn new(source: &'a str, line: &'a Line) -> Self {
        Row { source, line, mark: Cell::new(Mark::Unread) }
    }

    pub fn citation(&self) -> Citation {
        self.line.cite(self.source)
    }

    pub fn mark(&self, mark: Mark) {
        self.mark.set(mark);
    }

    pub fn marked(&self) -> Mark {
        self.mark.get()
    }

    pub fn is_unread(&self) -> bool {
        self.marked() == Mark::Unread
    }
}

impl Deref for Row<'_> {
    type Target = Line;

    fn deref(&self) -> &Line {
        self.line
    }
}

pub fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

pub fn contains_any(text: &str, parts: &[impl AsRef<str>]) -> bool {
    parts.iter().any(|part| text.contains(part.as_ref()))
}

/// How many lines one wrapped record may take, where its format gives no better sign.
const LONGEST_WRAP: usize = 8;

/// The line at `at` with those after it that may be its wrapped rest.
pub fn unwrapped(rows: &[&Row], at: usize, opens: impl Fn(&str) -> bool) -> String {
    let mut rest = rows.iter().skip(at).take(LONGEST_WRAP);
    let Some(first) = rest.next() else { return String::new() };
    let (mut text, mut number) = (first.text.clone(), first.number);
    for row in rest {
        if row.number > number + 1 || row.text.is_empty() || opens(&row.text) {
            break;
        }
        text.push(' ');
        text.push_str(&row.text);
        number = row.number;
    }
    text
}
