//! Tells texts apart by everything but their numbers.

use std::hash::{BuildHasher, Hasher};

const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x0100_0000_01b3;

/// Three digits, and a full stop after them.
const LONGEST_CODE: usize = 4;
static IS_IN_NUMBER: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte.is_ascii() {
        table[byte as usize] =
            byte.is_ascii_hexdigit() || matches!(byte, b'x' | b'.' | b'+' | b'-');
        byte += 1;
    }
    table
};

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

/// A quick hash that ignores figures, but tells apart whole numbers of up to three digits after
/// the first word, which may be signals, exit codes or error numbers.
pub fn with_codes(text: &[u8]) -> u64 {
    let mut hasher = foldhash::fast::FixedState::default().build_hasher();
    let mut rest = text.trim_ascii_start();
    let mut is_label = true;
    while let Some(start) = rest.iter().position(u8::is_ascii_digit) {
        let (words, number) = rest.split_at(start);
        let length = number.iter().position(|byte| !IS_IN_NUMBER[usize::from(*byte)]);
        let length = length.unwrap_or(number.len());
        is_label = is_label && !words.contains(&b' ');
        let is_figure = is_label || length > LONGEST_CODE;
        hasher.write(if is_figure { words.trim_ascii_end() } else { &rest[..start + length] });
        hasher.write_u8(0);
        rest = &number[length..];
    }
    hasher.write(rest);
    hasher.finish()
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
