//! Reads plain runs of `backtrace_symbols` lines: those of glibc's own fatal errors, of MPICH and
//! MVAPICH, and of any program's signal handler.

use super::frame;
use crate::evidence::{Numbering, Signal, SignalName};
use crate::pattern::pattern;
use crate::text::readers::draft::Draft;
use crate::text::readers::format::{Format, Reach, Row, contains_any};
use crate::text::readers::found::Found;
use crate::text::readers::syntax::{Groups, address_after};
use crate::text::vocabulary::Vocabulary;

pub const FORMAT: Format = Format {
    literals: &[")[0x", ") [0x"],
    opens: |text| text.starts_with(['/', '.']) && text.ends_with(']') && text.contains("[0x"),
    reach: Reach::Stream,
    read,
};

/// How many lines above its first frame the reason for a backtrace may stand.
const REASON_LINES: usize = 6;

fn read(rows: &[&Row], found: &mut Found) {
    let mut report: Option<Draft> = None;
    let mut in_run = false;
    for (at, row) in rows.iter().enumerate().filter(|(_, row)| row.is_unread()) {
        let printed = row.text.ends_with(']').then(|| frame::parse(&row.text, found)).flatten();
        let Some(printed) = printed else {
            // The first half of a wrapped frame does not end the run.
            in_run &= row.text.contains("+0x");
            continue;
        };
        if !in_run {
            finish(report.take(), found);
            report = open(
                rows.get(at.saturating_sub(REASON_LINES)..at).unwrap_or_default(),
                found.known,
            );
            in_run = true;
        }
        if let Some(draft) = &mut report {
            printed.push_to(draft, row);
        }
    }
    finish(report, found);
}

/// A report, if one of the lines before the frames says that the process is ending.
fn open(before: &[&Row], known: &Vocabulary) -> Option<Draft> {
    let unread = || before.iter().rev().filter(|row| row.is_unread());
    if let Some((row, signal)) = unread().find_map(|row| Some((row, signal(&row.text)?))) {
        let mut draft = Draft::failure(row).signalled(Some(signal));
        let rank = pattern!(r"\[(?<host>[^:\] ]+):mpi_rank_(?<rank>\d+)\]").captures(&row.text);
        if let Some(label) = rank {
            (draft.process.host, draft.process.rank) = (label.owned("host"), label.number("rank"));
        }
        return Some(draft);
    }
    let fatal =
        unread().find(|row| contains_any(&row.text.to_ascii_lowercase(), &known.fatal_backtraces));
    fatal.map(|row| Draft::failure(row))
}

fn signal(text: &str) -> Option<Signal> {
    let parts = pattern!(
        r"\b(?<name>SIG[A-Z]{3,4})\b|(?<words>[Ss]egmentation [Ff]ault|[Bb]us [Ee]rror)",
        r"|[Ss]ignal:? (?<number>\d+)\b"
    )
    .captures(text)?;
    let printed = parts.text("name").or(parts.text("words")).or(parts.text("number"))?;
    let signal = Signal::parse(printed, Numbering::Linux)?;
    Some(Signal { address: address_after(text, "address 0x"), ..signal })
}

fn finish(report: Option<Draft>, found: &mut Found) {
    let Some(mut process) = report.map(|draft| frame::complete(draft, found)) else { return };
    // glibc aborts as soon as it has printed its own report.
    let is_glibcs = process.evidence.iter().any(|line| line.text.starts_with("*** "));
    if is_glibcs && process.signal.is_none() {
        process.signal = Signal::parse(SignalName::Abrt.as_str(), Numbering::Linux);
    }
    found.add(process);
}
