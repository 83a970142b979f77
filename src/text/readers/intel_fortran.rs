//! Reads the traceback tables that Intel Fortran prints after a `forrtl` message.

use std::collections::VecDeque;

use super::draft::Draft;
use super::format::{Format, Mark, Reach, Row, contains_any};
use super::found::Found;
use super::signals;
use super::syntax::{between, number_after};
use crate::evidence::{Address, Frame, Numbering, Signal};
use crate::words::is_hex_word;

pub const FORMAT: Format = Format {
    literals: &["forrtl: ", "routine line source"],
    opens: |text| text.starts_with("forrtl: ") || is_heading(text) || columns(text).is_some(),
    reach: Reach::Stream,
    read,
};

fn is_heading(text: &str) -> bool {
    text.starts_with("Image PC Routine")
}

fn read(rows: &[&Row], found: &mut Found) {
    // Ranks without labels may all print their messages before the first table.
    let mut messages: VecDeque<&Row> = VecDeque::new();
    let mut table: Option<Draft> = None;
    for row in rows {
        if row.text.contains("forrtl: ") && number_after::<u32>(&row.text, " (").is_some() {
            // A warning has a table only if nothing comes between.
            messages.pop_back_if(|last| is_warning(last));
            messages.push_back(row);
        } else if is_heading(&row.text) {
            finish(table.take(), found);
            // A table without a message is the program's own call of `tracebackqq`.
            let message = messages.pop_front().filter(|message| !is_warning(message));
            table = message.map(|row| Draft::failure(row).signalled(signal(&row.text)));
            row.mark(Mark::Taken);
        } else if let Some((draft, [image, pc, routine, line, file])) =
            table.as_mut().zip(columns(&row.text))
        {
            let frame = found.frame(routine, line.parse().ok().map(|line| (file, line)));
            draft.push(row, Frame { pc: Address::parse(pc), module: found.name(image), ..frame });
        }
    }
    finish(table, found);
}

fn is_warning(row: &Row) -> bool {
    contains_any(&row.text, &["forrtl: warning", "forrtl: info"])
}

/// The runtime's error numbers that stand for a signal.
fn signal(message: &str) -> Option<Signal> {
    let name = match between(message, "(", ")")?.parse::<u32>().ok()? {
        174 => "SEGV",
        154 | 180 => "BUS",
        168 => "ILL",
        65 | 71..=75 | 140 | 164 | 182 => "FPE",
        76 => "ABRT",
        69 => "INT",
        78 => "TERM",
        79 => "QUIT",
        _ => return None,
    };
    let signal = Signal::parse(name, Numbering::Linux)?;
    Some(Signal { code: signals::code_in(&signal, message), ..signal })
}

/// Image, PC, routine, line and source.
fn columns(text: &str) -> Option<[&str; 5]> {
    let mut words = text.split(' ');
    let (image, pc) = (words.next()?, words.next()?);
    is_hex_word(pc).then_some(())?;
    let (routine, line, file) = (words.next()?, words.next()?, words.next().unwrap_or("Unknown"));
    (line == "Unknown" || line.parse::<u32>().is_ok()).then_some([image, pc, routine, line, file])
}

fn finish(table: Option<Draft>, found: &mut Found) {
    let Some(mut process) = table.map(Draft::finish) else { return };
    for thread in process.threads.iter_mut().filter(|_| process.signal.is_some()) {
        signals::mark_interrupted(&mut thread.frames, &mut found.classes);
    }
    let mut frames = process.threads.iter().flat_map(|thread| &thread.frames);
    let main = frames.find(|frame| frame.function.as_deref() == Some("MAIN__"));
    process.program = main.and_then(|frame| frame.module.as_deref()).map(Into::into);
    found.add(process);
}
