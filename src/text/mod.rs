//! Reads logs: undoes the damage of mail and launchers, finds stacks, and keeps the lines that matter.

mod filter;
mod fold;
mod keep;
mod outline;
mod readers;
mod repair;
mod repeats;
mod scan;
#[cfg(test)]
mod tests;
mod vocabulary;
mod wanted;

use std::io::Read;

use anyhow::{Context, Result};

use self::keep::WholeLog;
pub use self::outline::Outline;
use self::scan::End;
pub use self::vocabulary::Vocabulary;
pub use self::wanted::Wanted;
use crate::evidence::{Evidence, Line, Log, Warning, WarningCode};
use crate::input::{self, Input};

/// A log up to this size is repaired whole. Nobody pastes more.
const SMALL_BYTES: usize = 2 << 20;
/// The part of a large log from which its search learns what is common.
const SAMPLE_BYTES: usize = 512 << 10;
const MOST_INFLATION: u64 = 100;

/// One reader serves all logs and threads of a run.
pub struct Reader<'a> {
    wanted: &'a dyn Wanted,
    known: Vocabulary,
}

impl<'a> Reader<'a> {
    pub fn new(wanted: &'a dyn Wanted) -> Self {
        Reader { wanted, known: wanted.vocabulary() }
    }

    pub fn read(&self, input: &Input) -> Result<Evidence> {
        let stream = input.stream().with_context(|| format!("cannot read {}", input.name))?;
        Ok(self.read_stream(&input.name, stream, input.most_bytes(MOST_INFLATION)))
    }

    /// For text that is already in memory, such as a rule's example.
    pub fn read_bytes(&self, source: &str, bytes: &[u8]) -> Evidence {
        self.read_stream(source, Box::new(bytes), u64::MAX)
    }

    fn read_stream(
        &self,
        source: &str,
        stream: Box<dyn Read + Send + '_>,
        most_bytes: u64,
    ) -> Evidence {
        let mut stream = input::decoded(stream);
        let mut head = Vec::new();
        let (mut evidence, end) =
            match stream.by_ref().take(SMALL_BYTES as u64 + 1).read_to_end(&mut head) {
                Err(error) => (self.read_small(source, &head), End::Failed(error)),
                Ok(..=SMALL_BYTES) => (self.read_small(source, &head), End::Whole),
                Ok(_) => self.read_large(source, &head, stream, most_bytes),
            };
        let length = evidence.logs.last().map_or(0, |log| log.length);
        let reason = match end {
            End::Whole => return evidence,
            End::Failed(error) => error.to_string(),
            End::TooLong => format!(
                "it unpacks to over {} MiB; unpack it first to have it all read",
                most_bytes >> 20
            ),
        };
        evidence.warnings.push(Warning::new(
            WarningCode::LogTruncated,
            source,
            format!("only {length} lines were read: {reason}"),
        ));
        evidence
    }

    fn read_small(&self, source: &str, bytes: &[u8]) -> Evidence {
        // Some terminals and old editors end lines with a carriage return alone.
        let end = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
        let raw = || {
            bytes
                .split_inclusive(move |byte| *byte == end)
                .map(|line| line.strip_suffix(&[end]).unwrap_or(line))
        };
        let numbered = (1..).zip(raw().map(<[u8]>::to_vec));
        let lines = repair::whole(numbered, &self.known, readers::opens_record);
        self.conclude(source, raw().count() as u64, lines, None)
    }

    fn read_large(
        &self,
        source: &str,
        head: &[u8],
        rest: impl Read + Send,
        most_bytes: u64,
    ) -> (Evidence, End) {
        // The very start of a log is a banner, unlike the rest.
        let sample = &head[head.len().saturating_sub(SAMPLE_BYTES)..];
        let (excerpts, end) =
            scan::scan(head.chain(rest), most_bytes, self.wanted, &self.known, sample);
        let (length, totals, is_full) = (excerpts.length(), excerpts.totals(), excerpts.is_full);
        let endless_line = excerpts.endless_line.map(|number| too_long(source, number));
        let mut raw = excerpts.into_lines();
        let folded = fold::fold(&mut raw, self.wanted.classifier(), &self.known);
        let raw = raw.into_iter().map(|raw| (raw.number, raw.bytes));
        let lines = repair::excerpts(raw, &self.known);
        let whole = WholeLog { totals, folded: &folded.lines };
        let mut evidence = self.conclude(source, length, lines, Some(&whole));
        folded.credit(&mut evidence.processes);
        evidence
            .warnings
            .extend(endless_line.filter(|warning| !evidence.warnings.contains(warning)));
        if is_full {
            let message =
                "it holds more stacks and errors than fit in memory; some later ones were skipped";
            evidence.warnings.push(Warning::new(WarningCode::LogCrowded, source, message));
        }
        (evidence, end)
    }

    fn conclude(
        &self,
        source: &str,
        length: u64,
        mut lines: Vec<Line>,
        whole: Option<&WholeLog>,
    ) -> Evidence {
        let mut evidence = readers::read(source, &mut lines, self.wanted.classifier(), &self.known);
        let long_line = lines.iter().find(|line| repair::was_shortened(line));
        evidence.warnings.extend(long_line.map(|line| too_long(source, line.number)));
        let lines = keep::select(lines, &evidence, self.wanted, whole);
        evidence.logs.push(Log { source: source.into(), length, lines, departure: None });
        evidence
    }
}

/// A log's content as UTF-8.
pub fn decoded(input: &Input) -> std::io::Result<impl Read> {
    Ok(input::decoded(input.stream()?).take(input.most_bytes(MOST_INFLATION)))
}

fn too_long(source: &str, number: u64) -> Warning {
    let most = repair::LONGEST_LINE >> 10;
    let message =
        format!("line {number} is longer than {most} KiB, and only parts of it were read");
    Warning::new(WarningCode::LineTruncated, source, message)
}
