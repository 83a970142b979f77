//! Marks the shell commands that a log echoes, which only mention the errors that they guard against.

use super::format::{Format, Mark, Reach, Row, contains_any, starts_with_any};
use super::found::Found;

pub const FORMAT: Format = Format { literals: &[], opens: is_traced, reach: Reach::Log, read };

/// A script that nothing closes is taken to end after so many lines.
const LONGEST_SCRIPT: usize = 400;

/// `set -x` prints a plus for each level of subshell.
fn is_traced(text: &str) -> bool {
    let command = text.trim_start_matches('+');
    let starts_word = |c: char| c.is_ascii_alphabetic() || "./_['(".contains(c);
    command.len() < text.len()
        && command.strip_prefix(' ').is_some_and(|rest| rest.starts_with(starts_word))
}

/// Whether a line can only be shell code.
fn is_shell(text: &str) -> bool {
    let is_directive = starts_with_any(text, &["#SBATCH", "#PBS", "#BSUB", "#$"]);
    (text.starts_with("# ") && !is_directive)
        || starts_with_any(text, &["echo ", "printf ", "trap ", "grep ", "if ", "elif ", "ulimit "])
        || contains_any(text, &["|| echo ", "&& echo ", "|| { ", "| grep ", "; then"])
}

fn read(rows: &[&Row], _: &mut Found) {
    let (mut in_lsf_script, mut left) = (false, 0usize);
    for row in rows {
        let text = row.text.as_str();
        if text.starts_with("# LSBATCH: User input") {
            (in_lsf_script, left) = (true, LONGEST_SCRIPT);
        } else if text.starts_with("#!/") && !in_lsf_script {
            left = LONGEST_SCRIPT;
        } else if text.starts_with("----------") && in_lsf_script {
            (in_lsf_script, left) = (false, 0);
        }
        if row.is_unread() && (is_traced(text) || (left > 0 && (in_lsf_script || is_shell(text)))) {
            row.mark(Mark::Listing);
        }
        left = left.saturating_sub(1);
    }
}
