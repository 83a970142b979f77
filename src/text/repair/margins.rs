//! Takes off what a paste put to the left of a log: line numbers, and the indent of a code block.

use super::labels;
use super::row::{FileRow, digits};
use crate::text::vocabulary::Vocabulary;

/// Markdown's code blocks are indented by this, or by a tab.
const CODE_INDENT: &str = "    ";

/// Takes off the numbers of `cat -n`, if every row has one.
pub fn strip_numbers(rows: &mut [FileRow]) -> bool {
    fn rest(row: &FileRow) -> Option<&str> {
        digits(row.text.strip_prefix(' ')?.trim_ascii_start())?.1.strip_prefix('\t')
    }
    let is_numbered = rows.len() > 1 && rows.iter().all(|row| rest(row).is_some());
    for row in rows.iter_mut().filter(|_| is_numbered) {
        row.keep_last(rest(row).map_or(0, str::len));
    }
    is_numbered
}

/// An indented block is a pasted log if it holds a line that programs print with no indent.
pub fn strip_indent(rows: &mut [FileRow], known: &Vocabulary) {
    for indent in [CODE_INDENT, "\t"] {
        for block in rows.split_mut(|row| !row.is_blank() && !row.text.starts_with(indent)) {
            let is_flush = |text: &str| {
                !text.starts_with([' ', '\t'])
                    && (known.is_start(text)
                        || labels::unmistakable(text).or_else(|| labels::pals(text)).is_some())
            };
            if block.iter().filter_map(|row| row.text.strip_prefix(indent)).any(is_flush) {
                for row in block {
                    row.keep_last(row.text.len().saturating_sub(indent.len()));
                }
            }
        }
    }
}
