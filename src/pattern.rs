//! The program's own regexes, which compile on first use.

use regex::Regex;

/// A `&'static Regex`, in the syntax of [`compile`].
macro_rules! pattern {
    ($($text:literal),+ $(,)?) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::pattern::compile(concat!($($text),+)));
        &*PATTERN
    }};
}
pub(crate) use pattern;

/// `\d`, `\w` and `\b` are ASCII, and `\h` is a hexadecimal digit. Unicode's classes would take
/// many times longer to compile than a small log takes to read.
pub fn compile(pattern: &str) -> Regex {
    let ascii = pattern
        .replace(r"\d", "[0-9]")
        .replace(r"\w", "[0-9A-Za-z_]")
        .replace(r"\h", "[0-9A-Fa-f]")
        .replace(r"\b", r"(?-u:\b)");
    Regex::new(&ascii).expect("the program's own patterns are valid")
}
