//! Reads the stack of the first rank to die, as Cray's Abnormal Termination Processing prints it.

use super::draft::Draft;
use super::format::{Format, Reach, Row, starts_with_any};
use super::found::Found;
use super::signals;
use super::syntax::{between, leading_address, number_after, place};
use crate::evidence::{Frame, Numbering};

pub const FORMAT: Format = Format {
    literals: &["atp stack walkback"],
    opens: |text| starts_with_any(text, &[HEADER, END]),
    reach: Reach::Stream,
    read,
};

const HEADER: &str = "ATP Stack walkback for Rank ";
const END: &str = "Process died with signal ";

fn read(rows: &[&Row], found: &mut Found) {
    let mut report: Option<Draft> = None;
    for row in rows {
        let text = row.text.as_str();
        if text.starts_with(HEADER) && text.ends_with("starting:") {
            let mut draft = Draft::open(row);
            draft.process.rank = number_after(text, HEADER);
            finish(report.replace(draft), found);
        } else if let Some(draft) = report.as_mut().filter(|_| text.starts_with(END)) {
            let name = between(text, "'", "'").unwrap_or_default();
            draft.process.signal = signals::named(name, number_after(text, END), Numbering::Linux);
            draft.cite(row);
            finish(report.take(), found);
        } else if let Some(draft) = &mut report
            && let Some(frame) = frame(text, found)
        {
            draft.push(row, frame);
        }
    }
    finish(report, found);
}

/// `step@grid.c:12` or `MPI_Abort@0x55f97ed`. Cray Fortran's symbols are `procedure$module_`.
fn frame(text: &str, found: &mut Found) -> Option<Frame> {
    let (name, at) = text.rsplit_once('@')?;
    let pc = leading_address(at).map(|(pc, _)| pc);
    let function = match name.strip_suffix('_').and_then(|name| name.split_once('$')) {
        Some((procedure, module)) => found.name(&format!("{module}::{procedure}")),
        None => found.function(name),
    };
    let mut frame = Frame { pc, function, ..Frame::default() };
    found.locate(&mut frame, place(at));
    (pc.is_some() || frame.file.is_some()).then_some(frame)
}

fn finish(report: Option<Draft>, found: &mut Found) {
    let Some(mut draft) = report else { return };
    draft.stack = std::mem::take(&mut draft.stack).reversed();
    let signal = draft.process.signal.take();
    found.add(draft.signalled(signal).finish());
}
