//! Joins the rows of one debugger frame by its grammar, whatever width it was wrapped at.
//!
//! A frame is `#1 0x… in NAME (ARGUMENTS)`, then `at FILE:LINE`, `from LIBRARY` or nothing.

use super::row::{FileRow, digits, last_word};
use crate::words::first_word;

/// A frame of nested templates fills dozens of rows, but not more than this.
const MOST_ROWS: usize = 400;

/// Whether `text` starts a frame, or the line with which gdb says where a program stopped.
pub fn opens(text: &str) -> bool {
    match text.strip_prefix('#').and_then(digits) {
        Some((_, rest)) => rest.is_empty() || rest.starts_with([' ', '\t']),
        None => text.starts_with("0x") && text.split_ascii_whitespace().nth(1) == Some("in"),
    }
}

/// Whether `text` ends as a whole frame does.
pub fn ends(text: &str) -> bool {
    let word = last_word(text);
    let is_place = word
        .rsplit_once(':')
        .and_then(|(_, line)| digits(line))
        .is_some_and(|(_, rest)| rest.is_empty());
    let is_library = word.contains('/') && (word.contains(".so") || word.ends_with(".dylib"));
    is_place || (is_library && !word.ends_with([',', '"']))
}

pub fn join(rows: Vec<FileRow>) -> Vec<FileRow> {
    let mut joined = Vec::with_capacity(rows.len());
    let mut rows = rows.into_iter();
    while let length = length(rows.as_slice())
        && let Some(mut frame) = rows.next()
    {
        rows.by_ref().take(length - 1).for_each(|row| frame.join_word(row.text.trim_ascii()));
        joined.push(frame);
    }
    joined
}

/// How many rows the frame that starts `rows` fills: 1 unless they make a whole frame.
fn length(rows: &[FileRow]) -> usize {
    if !rows.first().is_some_and(|row| opens(&row.text)) {
        return 1;
    }
    let (mut whole, mut depth, mut has_arguments) = (1, 0, false);
    for (index, row) in rows.iter().enumerate().take(MOST_ROWS) {
        let text = row.text.trim_ascii();
        if ends(text) && (has_arguments || text.contains('(') || index == 0) {
            return index + 1;
        }
        depth += parenthesis_balance(text);
        has_arguments |= text.contains('(');
        let is_closed = depth <= 0 && text.ends_with(')');
        if is_closed {
            whole = index + 1;
        }
        let Some(next) = rows.get(index + 1).filter(|next| !interrupts(next)) else { break };
        let word = first_word(&next.text);
        let continues = if is_closed {
            matches!(word, "at" | "from" | "const") || word.starts_with(['(', '>', ':'])
        } else {
            // gfortran and eu-stack indent a place under a frame that has no arguments.
            depth > 0 || !next.is_indented() || word.starts_with('(')
        };
        if !continues {
            break;
        }
        // A name alone is a whole frame of eu-stack's, so only arguments may follow it.
        let is_named = !has_arguments
            && !text.contains('<')
            && index == 0
            && text.split_ascii_whitespace().count() > 2;
        if is_named && last_word(text) != "in" && !word.starts_with('(') {
            break;
        }
    }
    whole
}

fn interrupts(row: &FileRow) -> bool {
    let text = row.text.trim_ascii_start();
    text.is_empty()
        || opens(text)
        || ["(gdb)", "Thread ", "TID ", "Backtrace stopped"]
            .iter()
            .any(|start| text.starts_with(start))
}

/// Parentheses in the strings that gdb shows do not count.
fn parenthesis_balance(text: &str) -> isize {
    let count = |code: &str, mark: u8| code.bytes().filter(|byte| *byte == mark).count() as isize;
    let step = if text.matches('"').count().is_multiple_of(2) { 2 } else { 1 };
    text.split('"').step_by(step).map(|code| count(code, b'(') - count(code, b')')).sum()
}
