//! Decodes the quoted-printable body of a raw mail (RFC 2045, 6.7).

use quoted_printable::ParseMode;

use super::row::FileRow;
use super::terminal;

const HEADER: &str = "content-transfer-encoding: quoted-printable";
/// Encoders break a row only when it nears the limit of 76 columns.
const BROKEN_WIDTHS: std::ops::RangeInclusive<usize> = 60..=77;
/// Escapes that hardly occur by chance, unlike the `=10` of `n=10`.
const TELLING_ESCAPES: [&str; 5] = ["=3D", "=C2=A0", "=C3=", "=E2=80", "=0A"];

fn is_broken(row: &FileRow) -> bool {
    row.text.ends_with('=') && !row.text.ends_with("==") && BROKEN_WIDTHS.contains(&row.text.len())
}

pub fn has_soft_breaks(rows: &[FileRow]) -> bool {
    rows.iter().any(is_broken)
}

pub fn is_used(rows: &[FileRow]) -> bool {
    if rows.iter().any(|row| row.text.trim_ascii().eq_ignore_ascii_case(HEADER)) {
        return true;
    }
    if !has_soft_breaks(rows) {
        return false;
    }
    // An encoder leaves no bare `=`, and no long row.
    let is_encoded = |row: &FileRow| {
        let is_escape = |after: &str| {
            after.bytes().take(2).all(|byte| matches!(byte, b'0'..=b'9' | b'A'..=b'F'))
        };
        row.text.len() <= *BROKEN_WIDTHS.end() && row.text.split('=').skip(1).all(is_escape)
    };
    let is_telling =
        |row: &&FileRow| TELLING_ESCAPES.iter().any(|escape| row.text.contains(escape));
    let signs = rows.iter().filter(|row| is_broken(row) || is_telling(row)).count();
    signs > 4 * rows.iter().filter(|row| !is_encoded(row)).count()
}

pub fn decode(rows: Vec<FileRow>) -> Vec<FileRow> {
    let mut decoded = Vec::with_capacity(rows.len());
    let mut rows = rows.into_iter();
    while let Some(mut row) = rows.next() {
        while row.text.ends_with('=') && !row.text.ends_with("==") {
            row.text.pop();
            let Some(next) = rows.next() else { break };
            row.text.push_str(&next.text);
        }
        // The decoder drops what is not ASCII, so such a row was not encoded.
        let bytes =
            row.text.is_ascii().then(|| quoted_printable::decode(&row.text, ParseMode::Robust));
        let Some(Ok(bytes)) = bytes else {
            decoded.push(row);
            continue;
        };

        for text in terminal::text_of(bytes).split('\n') {
            terminal::push_redrawn(&mut decoded, row.part(text));
        }
    }
    decoded
}
