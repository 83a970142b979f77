//! Judges whether a row starts a line of its own, or could be the rest of the row before it.

use super::row::{digits, last_word};
use super::{frames, labels, stamps};
use crate::text::vocabulary::Vocabulary;
use crate::words::first_word;

/// A row of dashes or the like, which is never part of another line.
pub fn is_rule(text: &str) -> bool {
    let text = text.trim_ascii();
    text.len() > 8
        && text.bytes().all(|byte| matches!(byte, b'-' | b'=' | b'*' | b'_' | b'#' | b'+'))
}

/// Whether the row has a prefix that only the start of a line has.
pub fn is_labelled(text: &str) -> bool {
    let is_valgrind =
        text.strip_prefix("==").and_then(digits).is_some_and(|(_, rest)| rest.starts_with("=="));
    let is_stamped = stamps::leading(text).is_some_and(|stamp| {
        // Slurm's `CANCELLED AT` can be wrapped just before its stamp.
        !stamp.rest.is_empty() && !["***", "DUE"].contains(&first_word(stamp.rest))
    });
    let labels = [labels::unmistakable, labels::pals, labels::signature];
    // Intel Fortran writes `Subscript #2 of the array`.
    let is_frame = frames::opens(text) && text.split_ascii_whitespace().nth(1) != Some("of");
    is_valgrind || is_stamped || is_frame || labels.iter().any(|read| read(text).is_some())
}

/// Whether `next` is the text of the frame that `text` numbers. Open MPI tags each write.
pub fn is_retagged(text: &str, next: &str) -> bool {
    text.ends_with(']')
        && labels::tagged(next).is_some_and(|label| label.rest.starts_with(['/', '.']))
}

/// Whether the row starts with `12: ` or `[12] `, as the rest of `task 12: Killed` also does.
pub fn is_numbered(text: &str) -> bool {
    labels::colon(text).or_else(|| labels::bracket(text)).is_some()
}

/// Whether a number after this row would belong to its last word.
pub fn awaits_number(text: &str, known: &Vocabulary) -> bool {
    let word = last_word(text).trim_start_matches('(');
    known.counted.iter().any(|counted| counted.eq_ignore_ascii_case(word))
}

/// Whether the row starts as lines often do.
pub fn is_familiar(text: &str, known: &Vocabulary) -> bool {
    let word = first_word(text);
    let is_exception =
        ["Error:", "Exception:"].iter().any(|end| word.len() > end.len() && word.ends_with(end));
    let is_prompt = word.contains('@') && (word.ends_with(['$', '#']) || word.starts_with('['));
    // A shell names its script, Python a warning's file, and MPICH each call of an error stack.
    let names_source = word.ends_with(".:")
        || word.starts_with(['/', '.']) && (text.contains(": line ") || word.contains(".py:"));
    let is_variable = word.split_once('=').is_some_and(|(name, _)| {
        name.len() > 2 && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
    });
    is_exception || is_prompt || names_source || is_variable || word == "#" || known.is_start(text)
}

pub fn ends_in_label(text: &str) -> bool {
    let last = text.rfind('[').and_then(|at| labels::unmistakable(&text[at..]));
    let labels = [last, labels::colon(text), labels::pals(text)];
    labels.iter().flatten().any(|label| label.rest.trim_ascii().is_empty())
}

/// Whether a row stops where no line would, so that the next row must be its rest.
pub fn dangles(text: &str, known: &Vocabulary) -> bool {
    let word = last_word(text);
    let bracketed = text.trim_ascii_end().strip_suffix(']').and_then(|text| text.rsplit_once('['));
    let is_frame_number =
        bracketed.is_some_and(|(_, number)| number.trim_ascii().parse::<u8>().is_ok());
    is_frame_number || known.leading_on.iter().any(|known| known == word)
}
