//! Turns bytes into text, and mends text that was decoded wrongly on its way here.

/// What Windows-1252 has at 0x80 to 0x9f. The rest of it is Latin-1.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";
const LONGEST_UTF8: usize = 4;

/// Reads UTF-8, and takes each byte that is not UTF-8 as Latin-1: one log can hold both.
/// Control characters are dropped.
pub fn decode(mut bytes: Vec<u8>) -> String {
    let length = super::terminal::strip_controls(&mut bytes);
    bytes.truncate(length);
    String::from_utf8(bytes).unwrap_or_else(|error| {
        let mut text = String::new();
        for chunk in error.as_bytes().utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|&byte| character_of(byte)));
        }
        text
    })
}

fn character_of(byte: u8) -> char {
    let special = byte.checked_sub(0x80).and_then(|index| WINDOWS_1252.chars().nth(index.into()));
    special.unwrap_or(char::from(byte))
}

fn byte_of(character: char) -> Option<u8> {
    let special = || WINDOWS_1252.chars().zip(0x80..).find(|(c, _)| *c == character);
    u8::try_from(character).ok().or_else(|| Some(special()?.1))
}

/// Undoes UTF-8 that was read as Latin-1 (`Ã©`), and makes all kinds of space and curled quotes plain.
pub fn mend(text: &mut String) {
    if text.is_ascii() {
        return;
    }
    let mut mended = String::with_capacity(text.len());
    let mut rest = text.as_str();
    while let Some(first) = rest.chars().next() {
        let (character, after) = misread(rest).unwrap_or((first, &rest[first.len_utf8()..]));
        match character {
            // The first half of a misread no-break space, whose second half is often lost.
            'Â' if !after.starts_with(char::is_lowercase) => mended.push(' '),
            '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' => mended.push(' '),
            '\u{80}'..='\u{9f}' | '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{feff}' => {}
            '‘' | '’' => mended.push('\''),
            '“' | '”' => mended.push('"'),
            _ => mended.push(character),
        }
        rest = after;
    }
    *text = mended;
}

/// The character whose UTF-8 bytes `text` starts with, each shown as a character of its own.
fn misread(text: &str) -> Option<(char, &str)> {
    let length = match text.chars().next()? {
        'Â' | 'Ã' | 'Ä' | 'Å' | 'Ð' | 'Ñ' => 2,
        'â' | 'ï' => 3,
        _ => return None,
    };
    let mut bytes = [0; LONGEST_UTF8];
    let mut rest = text.chars();
    for byte in &mut bytes[..length] {
        *byte = byte_of(rest.next()?)?;
    }
    Some((str::from_utf8(&bytes[..length]).ok()?.chars().next()?, rest.as_str()))
}
