//! Lets an accented letter match the replacement character that it reads as in a Latin-1 log.

use std::borrow::Cow;

use regex::Captures;

use super::literals::is_accented;
use crate::pattern::pattern;

const REPLACEMENT: &str = "\u{fffd}";

/// Escapes and classes are left as they are.
pub fn regex(source: &str) -> Cow<'_, str> {
    if !source.contains(is_accented) {
        return source.into();
    }
    pattern!(r"\\.|\[(?:\\.|[^\]])*\]|([¡-ÿ])").replace_all(source, |found: &Captures| match found
        .get(1)
    {
        Some(letter) => format!("(?:{}|{REPLACEMENT})", letter.as_str()),
        None => found[0].into(),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_letters_outside_classes_gain_an_alternative() {
        assert_eq!(super::regex(r"\[é\] (?u:[à-ü])"), "\\[(?:é|\u{fffd})\\] (?u:[à-ü])");
    }
}
