//! The parts of a path or a line that every stage needs.

/// A path's last part. Logs from Windows have the other slash.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

pub fn first_word(text: &str) -> &str {
    text.split_ascii_whitespace().next().unwrap_or_default()
}

/// Trimmed, with each run of blanks made one space, as rules see a log's lines.
pub fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Splits off the start of `text` if it has this form, in which `9` is any digit.
pub fn form<'a>(text: &'a str, form: &str) -> Option<(&'a str, &'a str)> {
    let fits =
        |(byte, want): (u8, u8)| if want == b'9' { byte.is_ascii_digit() } else { byte == want };
    text.bytes().zip(form.bytes()).all(fits).then(|| text.split_at_checked(form.len()))?
}

/// A 32-bit or 64-bit number as tables print it, with all its digits and no `0x`.
pub fn is_hex_word(word: &str) -> bool {
    matches!(word.len(), 8 | 16) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// `a, b, c and 9 more`.
pub fn some_of(names: &[String], most: usize) -> String {
    let shown = names.iter().take(most).map(String::as_str).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(most) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
