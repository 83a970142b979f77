//! Tells texts apart by everything but their numbers.

const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x0100_0000_01b3;

/// A hash that ignores blanks and the value of each decimal or hexadecimal number.
pub fn shape(text: &[u8]) -> u64 {
    let mut hash = FNV_OFFSET;
    let mut in_number = false;
    for &byte in text {
        if in_number && (byte.is_ascii_hexdigit() || byte == b'x') {
            continue;
        }
        in_number = byte.is_ascii_digit();
        if byte != b' ' {
            hash = (hash ^ u64::from(if in_number { b'0' } else { byte })).wrapping_mul(FNV_PRIME);
        }
    }
    hash
}
