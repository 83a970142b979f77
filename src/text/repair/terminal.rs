//! Removes what was meant for a terminal: escape sequences (ECMA-48), controls and redrawn bars.

use super::row::FileRow;

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;
const DELETE: u8 = 0x7f;
/// No real sequence is longer; the limit keeps a stray escape from eating a message.
const LONGEST_SEQUENCE: usize = 256;
/// How `cat -v`, browsers, syslog and programs' own quoting show the escape character.
const SHOWN_ESCAPES: [&str; 7] = ["^[", "␛", "\u{fffd}", "#033", "\\033", "\\x1b", "\\u001b"];

/// Removes escape sequences and controls other than tab, line feed and carriage return.
/// Moves the rest to the start of `bytes`, and gives its length.
pub fn strip_controls(bytes: &mut [u8]) -> usize {
    // `fold` has no early exit, which lets the compiler vectorise it.
    if !bytes.iter().fold(false, |found, &byte| found | is_control(byte)) {
        return bytes.len();
    }
    let (mut read, mut written) = (0, 0);
    while let Some(&byte) = bytes.get(read) {
        read += 1;
        if byte == ESCAPE {
            read += sequence_length(&bytes[read..]);
        } else if !is_control(byte) {
            bytes[written] = byte;
            written += 1;
        }
    }
    written
}

fn is_control(byte: u8) -> bool {
    (byte < b' ') & (byte != b'\t') & (byte != b'\n') & (byte != b'\r') | (byte == DELETE)
}

/// How many of the bytes after an escape belong to it.
fn sequence_length(after: &[u8]) -> usize {
    let after = &after[..after.len().min(LONGEST_SEQUENCE)];
    match after {
        [b'[', rest @ ..] => {
            let parameters = rest.iter().take_while(|byte| matches!(byte, b'0'..=b'?')).count();
            1 + parameters + usize::from(matches!(rest.get(parameters), Some(b'@'..=b'~')))
        }
        [b']', ..] => {
            after.iter().position(|&byte| matches!(byte, BELL | ESCAPE | b'\n')).unwrap_or(1)
        }
        [b'(' | b')', b'0'..=b'Z', ..] => 2,
        [b'=' | b'>' | b'7' | b'8' | b'M' | b'c' | b'\\', ..] => 1,
        _ => 0,
    }
}

/// Removes colour codes whose escape character was made visible, or lost, in a paste.
pub fn strip_shown_colours(text: &mut String) {
    if !text.contains('[') {
        return;
    }
    let has_reset = ["[0m", "[00m", "[39m"].iter().any(|reset| text.contains(reset));
    if !has_reset && !text.contains("^[[") && !text.contains("␛[") {
        return;
    }
    let mut pieces = text.split('[');
    let mut plain = String::from(pieces.next().unwrap_or(""));
    for piece in pieces {
        let code = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        let shown =
            SHOWN_ESCAPES.iter().find_map(|escape| plain.strip_suffix(escape)).map(str::len);
        let is_code = shown.is_some() || (has_reset && code.len() < piece.len());
        match code.strip_prefix(['m', 'K']) {
            Some(rest) if is_code => {
                plain.truncate(shown.unwrap_or(plain.len()));
                plain.push_str(rest);
            }
            _ => plain.extend(["[", piece]),
        }
    }
    *text = plain;
}

/// Adds a row for each text between carriage returns, except progress bars that were drawn over.
pub fn push_redrawn(rows: &mut Vec<FileRow>, mut row: FileRow) {
    row.text.truncate(row.text.trim_end_matches('\r').len());
    let Some((earlier, last)) = row.text.rsplit_once('\r') else {
        return rows.push(row);
    };
    let is_bar = |text: &str| text.trim_ascii_end().ends_with(']') && text.contains("%|");
    let kept = earlier.split('\r').filter(|text| !text.trim_ascii().is_empty() && !is_bar(text));
    rows.extend(kept.chain([last]).map(|text| row.part(text)));
}

/// A line without its control characters. What is not UTF-8 becomes replacement characters.
pub fn text_of(mut bytes: Vec<u8>) -> String {
    let length = strip_controls(&mut bytes);
    String::from_utf8_lossy(&bytes[..length]).into_owned()
}
