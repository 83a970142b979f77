//! Tells texts apart by everything but their numbers.

const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x0100_0000_01b3;

/// Three digits, and a full stop after them.
const LONGEST_CODE: usize = 4;

/// A hash that ignores blanks and the value of each decimal or hexadecimal number.
pub fn of(text: &[u8]) -> u64 {
    let mut hash = FNV_OFFSET;
    let mut in_number = false;
    for &byte in text {
        if in_number && (byte.is_ascii_hexdigit() || byte == b'x') {
            continue;
        }
        in_number = byte.is_ascii_digit();
        if byte != b' ' {
            hash = mix(hash, if in_number { b'0' } else { byte });
        }
    }
    hash
}

/// Like [`of`], but tells apart whole numbers of up to three digits after the first word, which
/// may be signals, exit codes or error numbers.
pub fn with_codes(text: &[u8]) -> u64 {
    let mut hash = FNV_OFFSET;
    let mut rest = text.trim_ascii_start();
    let mut is_label = true;
    while let Some(&byte) = rest.first() {
        let in_number = |byte: &&u8| byte.is_ascii_hexdigit() || b"x.+-".contains(byte);
        let length =
            if byte.is_ascii_digit() { rest.iter().take_while(in_number).count() } else { 1 };
        let (token, after) = rest.split_at(length);
        let is_figure = byte.is_ascii_digit() && (is_label || length > LONGEST_CODE);
        is_label &= byte != b' ';
        if byte != b' ' {
            let token = if is_figure { b"0" } else { token };
            hash = token.iter().fold(hash, |hash, byte| mix(hash, *byte));
        }
        rest = after;
    }
    hash
}

/// Like [`of`], but also ignores each path, since two runs seldom share their folders.
pub fn without_paths(text: &str) -> u64 {
    let words = text.split_ascii_whitespace();
    let words = words.map(|word| if word.matches('/').nth(1).is_some() { "/" } else { word });
    words.fold(FNV_OFFSET, |hash, word| then(hash, of(word.as_bytes())))
}

/// The shape of one text after another.
pub fn then(first: u64, second: u64) -> u64 {
    (first ^ second).wrapping_mul(FNV_PRIME)
}

fn mix(hash: u64, byte: u8) -> u64 {
    (hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME)
}
