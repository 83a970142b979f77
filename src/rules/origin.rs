//! Where a rule is written.

use std::borrow::Cow;

const TABLES: [&str; 12] = [
    "rule",
    "class",
    "resource",
    "cause",
    "fact",
    "launcher",
    "phrases",
    "patterns",
    "texts",
    "statement",
    "wording",
    "setting",
];

#[derive(Debug, Default)]
pub struct Origin {
    pub file: Cow<'static, str>,
    pub line: usize,
    pub built_in: bool,
    /// It starts with the rule's table, and may go on past it.
    pub(super) onward: Cow<'static, str>,
}

impl Origin {
    pub fn text(&self) -> &str {
        first_table(&self.onward)
    }
}

/// The text of the `[[rule]]` table that `rest` starts with, less the comments that lead to the next.
pub(super) fn first_table(rest: &str) -> &str {
    let opens_another = |line: &str| {
        let name = line.trim_start_matches('[').split_once(']').map(|(name, _)| name);
        line.starts_with('[') && name.is_some_and(|name| TABLES.contains(&name))
    };
    let (mut at, mut end) = (0, 0);
    for line in rest.split_inclusive('\n') {
        if at > 0 && opens_another(line) {
            break;
        }
        at += line.len();
        if !line.trim().is_empty() && !line.starts_with('#') {
            end = at;
        }
    }
    rest.get(..end).unwrap_or(rest).trim_end()
}
