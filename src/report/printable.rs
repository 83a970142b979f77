//! Keeps text from inputs from acting on a terminal.

use std::borrow::Cow;

/// Shows control characters, line breaks included, and those that reorder text as escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return text.into();
    }
    let mut shown = String::new();
    for character in text.chars() {
        match character {
            '\t' => shown.push(' '),
            _ if acts(character) => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown.into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_escape_sequence_is_shown_and_not_obeyed() {
        assert_eq!(super::printable("a\x1b]0;x\x07\nb"), r"a\u{1b}]0;x\u{7}\nb");
    }
}
