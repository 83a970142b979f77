//! Keeps text from inputs from acting on a terminal or a CI runner.

use std::borrow::Cow;

use crate::pattern::pattern;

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

/// CI runners obey `::error::` at the start of a line, and `##[error]` anywhere in one.
pub fn without_commands(text: &str) -> Cow<'_, str> {
    if !text.contains("::") && !text.contains("##") {
        return text.into();
    }
    pattern!(r"(?m-u)^([ \t]*:)(:[\w-]+(?: |::))|(##)((?:vso)?\[)").replace_all(text, r"$1$3\$2$4")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_runners_command_is_broken_and_a_qualified_name_is_not() {
        let text = "  ::error::a\n::init\nstd::map::find ##[group]";
        assert_eq!(
            super::without_commands(text),
            "  :\\:error::a\n::init\nstd::map::find ##\\[group]"
        );
    }

    #[test]
    fn an_escape_sequence_is_shown_and_not_obeyed() {
        assert_eq!(super::printable("a\x1b]0;x\x07\nb"), r"a\u{1b}]0;x\u{7}\nb");
    }
}
