//! Reads the text form of a macOS crash report.

use super::draft::Draft;
use super::format::{Format, Reach, Row, starts_with_any};
use super::found::Found;
use super::syntax::{Groups, address_after, between, number_after, place};
use super::{platform, signals};
use crate::evidence::{Frame, Numbering, Signal, Thread};
use crate::pattern::pattern;
use crate::words::first_word;

pub const FORMAT: Format = Format {
    literals: &["exception type: ", " crashed:"],
    opens: |text| {
        starts_with_any(text, &["Exception Type: ", "Exception Codes: ", "Exception Subtype: "])
    },
    reach: Reach::Stream,
    read,
};

fn read(rows: &[&Row], found: &mut Found) {
    let is_start = |text: &str| {
        text.starts_with("Exception Type: EXC_")
            || (text.starts_with("Thread ") && text.contains(" Crashed:"))
    };
    let Some(start) = rows.iter().find(|row| is_start(&row.text)) else { return };
    let mut draft = Draft::open(start);
    draft.process.os = Some("macos".into());
    let mut exception = String::new();
    let mut in_thread = false;
    for row in rows.iter().filter(|row| row.is_unread()) {
        let text = row.text.as_str();
        if let Some(rest) = text.strip_prefix("Process: ") {
            draft.process.program = Some(first_word(rest).into());
            draft.process.pid = number_after(rest, "[");
        } else if let Some(rest) = text.strip_prefix("Code Type: ") {
            platform::learn(&mut draft.process, &rest.replace("ARM-64", "arm64"));
        } else if (FORMAT.opens)(text) {
            exception.extend([text.split_once(": ").map_or("", |(_, rest)| rest), " "]);
            draft.cite(row);
        } else if text.starts_with("Thread ") || text.starts_with("Binary Images") {
            in_thread = pattern!(r"^Thread \d+(?: Crashed)?:").is_match(text);
            draft.next_thread(Thread { crashed: text.contains(" Crashed:"), ..Thread::default() });
        } else if in_thread && let Some(frame) = frame(text, found) {
            draft.push(row, frame);
        }
    }
    let sent = between(&exception, "(", ")").and_then(|name| Signal::parse(name, Numbering::Bsd));
    let address = address_after(&exception, " at 0x");
    draft.process.signal =
        signals::from_mach(&exception).or(sent).map(|signal| Signal { address, ..signal });
    found.add_named(Some(draft.finish()));
}

/// `2 libgrid.dylib 0x1004e6510 grid::fill(int) + 52 (grid.cc:19)`.
fn frame(text: &str, found: &mut Found) -> Option<Frame> {
    let parts = pattern!(
        r"^\d+ (?<module>.+?) (?<pc>0x\h+) (?<name>.+?)(?: \+ \d+)?(?: \((?<place>[^() ]+:\d+)\))?",
        r"(?<inlined> \[inlined\])?$"
    )
    .captures(text)?;
    let name = parts.text("name").filter(|name| !name.starts_with("0x"));
    Some(Frame {
        pc: parts.address("pc"),
        module: found.name(parts.text("module")?),
        inlined: parts.text("inlined").is_some(),
        ..found.frame(name.unwrap_or_default(), parts.text("place").and_then(place))
    })
}
