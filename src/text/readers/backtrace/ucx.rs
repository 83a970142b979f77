//! Reads the signal reports and backtraces of UCX, which Open MPI and MPICH both load.

use std::collections::VecDeque;

use super::frame;
use crate::evidence::{Frame, Numbering};
use crate::pattern::pattern;
use crate::text::readers::draft::Draft;
use crate::text::readers::format::{Format, Reach, Row, unwrapped};
use crate::text::readers::found::Found;
use crate::text::readers::signals;
use crate::text::readers::syntax::{
    Groups, address_after, leading_address, leading_number, number_after, place,
};

pub const FORMAT: Format =
    Format { literals: &["caught signal ", "==== backtrace"], opens, reach: Reach::Log, read };

/// How many waiting reports are compared to find a backtrace's own.
const MOST_COMPARED: usize = 512;

fn opens(text: &str) -> bool {
    text.starts_with("====") || numbered(text).is_some()
}

fn numbered(text: &str) -> Option<(u64, &str)> {
    let (number, rest) = leading_number(text)?;
    let rest = rest.strip_prefix(' ')?;
    (rest.starts_with(['/', '.']) || rest.starts_with("0x0") || rest.contains("[0x"))
        .then_some((number, rest))
}

fn read(rows: &[&Row], found: &mut Found) {
    // Ranks often all announce their signal before the first backtrace.
    let mut announced: VecDeque<Draft> = VecDeque::new();
    let mut printing: Vec<Draft> = Vec::new();
    for (at, row) in rows.iter().enumerate().filter(|(_, row)| row.is_unread()) {
        let text = row.text.as_str();
        if text.contains("Caught signal ") {
            let whole = unwrapped(rows, at, |next| opens(next) || next.starts_with('['));
            announced.extend(announcement(row, &whole));
        } else if text.starts_with("==== backtrace") {
            let tid = number_after(text, "tid:");
            let is_own = |draft: &Draft| {
                draft.process.rank == row.rank
                    && (tid.is_none() || draft.thread.id.is_none_or(|id| Some(id) == tid))
            };
            let own = announced.iter().take(MOST_COMPARED).position(is_own);
            // Without a signal, the backtrace follows one of UCX's own fatal errors.
            let mut draft =
                own.and_then(|own| announced.remove(own)).unwrap_or_else(|| Draft::failure(row));
            draft.thread.id = draft.thread.id.or(tid);
            draft.take(row);
            printing.push(draft);
        } else if let Some((number, _)) = numbered(text) {
            let is_whole = text.ends_with(']') || place(text).is_some();
            let whole = if is_whole { text.into() } else { unwrapped(rows, at, opens) };
            let recent = printing.iter_mut().rev().take(MOST_COMPARED);
            let mut own = recent.filter(|draft| draft.process.rank == row.rank);
            // UCX 1.3 and older leave out frames 0 and 1, which are their handler's.
            let fits = |draft: &&mut Draft| {
                draft.stack.depth() <= number && number <= draft.stack.depth() + 2
            };
            if let Some(draft) = own.find(fits)
                && let Some(frame) = numbered(&whole).and_then(|(_, rest)| parse(rest, found))
            {
                draft.push(row, frame);
            }
        }
    }
    for draft in printing.into_iter().chain(announced) {
        let process = frame::complete(draft, found);
        found.add(process);
    }
}

/// `[cn017:944 :0:945] Caught signal 11 (Segmentation fault: address not mapped to object at
/// address 0x10)`. The label holds host, pid, thread number and thread id.
fn announcement(row: &Row, text: &str) -> Option<Draft> {
    let parts = pattern!(
        r"(?:^|\[ ?(?<host>[^:\] ]+) ?: ?(?<pid>\d+) ?: ?\d+ ?(?:: ?(?<tid>\d+) ?)?\] )",
        r"Caught signal (?<number>\d+) \((?<name>[^:)]+)(?<detail>.*)"
    )
    .captures(text)?;
    let mut signal = signals::named(parts.text("name")?, parts.number("number"), Numbering::Linux)?;
    let detail = parts.text("detail").unwrap_or_default();
    if parts.text("pid").is_none() && row.pid.is_none() && !detail.starts_with(':') {
        return None;
    }
    signal.code = signals::code_in(&signal, detail);
    signal.address = address_after(detail, " at address ");
    let mut draft = Draft::failure(row).signalled(Some(signal));
    draft.process.host = parts.owned("host").or(row.host.clone());
    draft.process.pid = parts.number("pid").or(row.pid);
    draft.thread.id = parts.number("tid");
    Some(draft)
}

/// Built with libbfd, UCX prints `0x431b6a fetch_row() /src/table.c:118`, whose address is an
/// offset in a module that it does not name.
fn parse(text: &str, found: &mut Found) -> Option<Frame> {
    let Some((_, rest)) = leading_address(text) else {
        return frame::parse(text, found).map(|printed| printed.frame);
    };
    let (function, at) = rest.rsplit_once("()")?;
    Some(found.frame(function, place(at.trim())))
}
