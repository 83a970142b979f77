//! Turns a file's raw lines into the lines that programs printed. One file undoes one kind of damage.

mod frames;
mod furniture;
mod html;
mod labels;
mod margins;
mod numbering;
mod quoted_printable;
mod quoting;
mod row;
mod run_together;
mod stamps;
mod starts;
mod terminal;
#[cfg(test)]
mod tests;
mod typography;
mod untangle;
mod wraps;

use numbering::Trust;
use row::FileRow;
pub use terminal::strip_controls;
pub use untangle::{LONGEST_LINE, was_shortened};

use super::vocabulary::Vocabulary;
use crate::evidence::Line;

/// A forwarded mail can be quoted HTML of quoted HTML, but not without end.
const MOST_LAYERS: usize = 6;

/// Repairs a whole file, given as numbered lines without their line feeds.
pub fn whole(
    raw: impl Iterator<Item = (u64, Vec<u8>)>,
    known: &Vocabulary,
    opens_record: fn(&str) -> bool,
) -> Vec<Line> {
    let mut rows = peel(rows(raw), known);
    rows.iter_mut().for_each(|row| typography::mend(&mut row.text));
    quoting::strip_each(&mut rows);
    let mut rows = furniture::remove(rows);
    margins::strip_indent(&mut rows, known);
    let rows = frames::join(wraps::Joiner { known, opens_record }.join(rows));
    lines(run_together::split(rows, known), known)
}

/// Repairs parts of a file that is too large to have come through mail.
pub fn excerpts(raw: impl Iterator<Item = (u64, Vec<u8>)>, known: &Vocabulary) -> Vec<Line> {
    let mut rows = rows(raw);
    stamps::strip_shared(&mut rows, known);
    rows.iter_mut().for_each(|row| typography::mend(&mut row.text));
    quoting::strip_each(&mut rows);
    lines(frames::join(furniture::remove(rows)), known)
}

/// Repairs one line with no regard to its neighbours, taking all that looks like a label for one.
pub fn alone(raw: &[u8], known: &Vocabulary, lines: &mut Vec<Line>) {
    for mut row in rows([(0, raw.to_vec())].into_iter()) {
        typography::mend(&mut row.text);
        row.keep_last(quoting::unquoted(&row.text, usize::MAX).0.len());
        untangle::push_lines(lines, &row, Trust { rank: true, host: false }, known);
    }
}

/// Lines that are left out, or blank, leave one blank row.
fn rows(raw: impl Iterator<Item = (u64, Vec<u8>)>) -> Vec<FileRow> {
    let mut rows: Vec<FileRow> = Vec::new();
    for (number, bytes) in raw.filter(|(_, bytes)| !bytes.is_empty()) {
        if rows.last().is_some_and(|last| last.number + 1 < number) {
            rows.push(FileRow::new(number - 1, String::new()));
        }
        let mut text = terminal::text_of(bytes);
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        terminal::strip_shown_colours(&mut text);
        terminal::push_redrawn(&mut rows, FileRow::new(number, text));
    }
    rows
}

/// Undoes what was done to all rows alike, from the outermost layer in.
fn peel(mut rows: Vec<FileRow>, known: &Vocabulary) -> Vec<FileRow> {
    let mut is_decoded = false;
    for _ in 0..MOST_LAYERS {
        if stamps::strip_shared(&mut rows, known)
            || quoting::strip_shared(&mut rows)
            || margins::strip_numbers(&mut rows)
        {
            continue;
        }
        let is_html = html::is_used(&rows);
        // Soft breaks at the ends of rows show that the encoding lies over the HTML.
        let is_outermost = !is_html || quoted_printable::has_soft_breaks(&rows);
        if !is_decoded && is_outermost && quoted_printable::is_used(&rows) {
            rows = quoted_printable::decode(rows);
            is_decoded = true;
        } else if is_html {
            rows = html::decode(rows);
        } else {
            break;
        }
    }
    rows
}

fn lines(rows: Vec<FileRow>, known: &Vocabulary) -> Vec<Line> {
    let trust = numbering::trust(&rows, known);
    let mut lines = Vec::with_capacity(rows.len());
    for (row, trust) in rows.into_iter().zip(trust) {
        untangle::push_lines(&mut lines, &row, trust, known);
    }
    lines
}
