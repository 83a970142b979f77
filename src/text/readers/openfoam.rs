//! Reads the stacks that OpenFOAM prints, in which only the handler's name tells the signal.

use std::collections::BTreeMap;

use super::draft::Draft;
use super::format::{Format, Reach, Row};
use super::found::Found;
use super::syntax::{between, leading_number, numbered_frame, place};
use crate::evidence::{Frame, Numbering, Signal};

pub const FORMAT: Format = Format {
    literals: &["foam::error::printstack", "::sighandler(int)"],
    // Its frames are numbered as gdb's are.
    opens: |text| text == "[stack trace]",
    reach: Reach::Stream,
    read,
};

/// In a parallel run each line starts with `[rank]`.
fn labelled(text: &str) -> (Option<u32>, &str) {
    let label = text.strip_prefix('[').and_then(leading_number);
    let label = label.and_then(|(rank, rest)| Some((Some(rank), rest.strip_prefix("] ")?)));
    label.unwrap_or((None, text))
}

fn read(rows: &[&Row], found: &mut Found) {
    let mut reports: BTreeMap<Option<u32>, (Draft, u64)> = BTreeMap::new();
    for row in rows.iter().filter(|row| row.is_unread()) {
        let (rank, text) = labelled(&row.text);
        let Some((number, text)) = numbered_frame(text).filter(|(_, rest)| !rest.starts_with("0x"))
        else {
            continue;
        };
        let is_continued = reports.get(&rank).is_some_and(|(_, last)| number > *last);
        if !is_continued && text.starts_with("Foam::") {
            let mut draft = Draft::open(row).signalled(None);
            draft.process.rank = rank.or(row.rank);
            if let Some((done, _)) = reports.insert(rank, (draft, number)) {
                finish(done, found);
            }
        }
        let Some((draft, last)) = reports.get_mut(&rank).filter(|(_, last)| number >= *last) else {
            continue;
        };
        *last = number;
        if let Some(signal) = between(text, "Foam::", "::sigHandler")
            .and_then(|name| Signal::parse(name, Numbering::Linux))
        {
            draft.thread.crashed = signal.is_failure();
            draft.process.signal = Some(signal);
            draft.cite(row);
        }
        draft.push(row, frame(text, found));
    }
    reports.into_values().for_each(|(draft, _)| finish(draft, found));
}

/// `Foam::divide(…) at ??:?`, `main at solver.C:81` or `? in "/lib64/libc.so.6"`.
fn frame(text: &str, found: &mut Found) -> Frame {
    if let Some((name, at)) = text.rsplit_once(" at ") {
        return found.frame(name, place(at));
    }
    let (name, module) = text.rsplit_once(" in ").unwrap_or((text, ""));
    Frame { module: found.name(module.trim_matches('"')), ..found.frame(name, None) }
}

/// The trampoline follows the handler. A stack with no handler goes with a message of OpenFOAM's
/// own, which says whether it is fatal.
fn finish(draft: Draft, found: &mut Found) {
    let mut process = draft.finish();
    for thread in &mut process.threads {
        let is_handler = |frame: &Frame| {
            frame.function.as_deref().is_some_and(|name| name.ends_with("::sigHandler"))
        };
        let Some(handler) = thread.frames.iter().position(is_handler) else { return };
        if let Some(frame) = thread.frames.get_mut(handler + 2) {
            frame.interrupted = true;
        }
    }
    found.add(process);
}
