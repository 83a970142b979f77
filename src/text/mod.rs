//! Reads logs: undoes the damage of mail and launchers, finds stacks, and keeps the lines that matter.

mod readers;
mod repair;
mod shape;
mod utf16;
mod wanted;

use std::io::Read;

use anyhow::Result;

use crate::evidence::{Evidence, Log};
use crate::input::Input;
pub use wanted::Wanted;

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
        utf16::as_utf8(input.stream()?)?.read_to_end(&mut bytes)?;
        Ok(self.read_bytes(&input.name, &bytes))
    }

    /// For text that is already in memory, such as a rule's example.
    pub fn read_bytes(&self, source: &str, bytes: &[u8]) -> Evidence {
        let raw = || bytes.strip_suffix(b"\n").unwrap_or(bytes).split(|byte| *byte == b'\n');
        let mut lines = repair::whole((1..).zip(raw().map(<[u8]>::to_vec)));
        let mut evidence = readers::read(source, &mut lines);
        evidence.logs.push(Log { source: source.into(), length: raw().count() as u64, lines });
        evidence
    }
}
