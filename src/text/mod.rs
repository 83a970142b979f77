//! Reads logs: undoes the damage of mail and launchers, finds stacks, and keeps the lines that matter.

mod readers;

use std::io::Read;

use anyhow::Result;

use crate::evidence::{Evidence, Line, Log};
use crate::input::Input;

/// What the rules look for, so that the rest of a log can be dropped unread.
pub trait Wanted: Sync {
    /// Lower-case texts, compared without regard to ASCII case. A line that holds none is not wanted.
    fn literals(&self) -> &[String];

    /// Given a line that holds the literal of this index: the number of the pattern that matches
    /// it, if one does. Lines with one number are repeats of each other.
    fn pattern_of(&self, literal: usize, line: &Line) -> Option<usize>;
}

/// One reader serves all logs and threads of a run.
pub struct Reader<'a> {
    wanted: &'a dyn Wanted,
}

impl<'a> Reader<'a> {
    pub fn new(wanted: &'a dyn Wanted) -> Self {
        Reader { wanted }
    }

    pub fn read(&self, input: &Input) -> Result<Evidence> {
        let mut bytes = Vec::new();
        input.stream()?.read_to_end(&mut bytes)?;
        Ok(self.read_bytes(&input.name, &bytes))
    }

    /// For text that is already in memory, such as a rule's example.
    pub fn read_bytes(&self, source: &str, bytes: &[u8]) -> Evidence {
        let text = String::from_utf8_lossy(bytes);
        let line = |(text, number): (&str, u64)| Line {
            number,
            text: text.split_whitespace().collect::<Vec<_>>().join(" "),
            indent: (text.len() - text.trim_start().len()) as u16,
            ..Line::default()
        };
        let mut lines: Vec<Line> = text.lines().zip(1..).map(line).collect();
        let mut evidence = readers::read(source, &mut lines);
        evidence.logs.push(Log { source: source.into(), length: lines.len() as u64, lines });
        evidence
    }
}
