//! An address or offset, which reads and prints as hexadecimal.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Linux maps nothing below this (`vm.mmap_min_addr`).
const NULL_WITHIN: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

impl Address {
    /// Reads `0x1f`, `1F` or glibc's `(nil)`.
    pub fn parse(text: &str) -> Option<Address> {
        if text == "(nil)" {
            return Some(Address(0));
        }
        u64::from_str_radix(text.trim_start_matches("0x"), 16).ok().map(Address)
    }

    /// A null pointer, plus or minus an offset. All ones is not: that is `MAP_FAILED`, and what
    /// Windows gives for an address that it does not know.
    pub fn is_near_null(self) -> bool {
        self.0.cast_signed().unsigned_abs() < NULL_WITHIN && self.0 != u64::MAX
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:#x}", self.0)
    }
}

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // A report can hold millions, and `Display` takes four times as long.
        let mut text = *b"0x0000000000000000";
        let end = 2 + (self.0.max(1).ilog2() as usize / 4 + 1);
        for (shift, digit) in (0..).step_by(4).zip(text[2..end].iter_mut().rev()) {
            *digit = b"0123456789abcdef"[(self.0 >> shift) as usize & 0xf];
        }
        serializer.serialize_str(str::from_utf8(&text[..end]).unwrap_or_default())
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Address::parse(&text)
            .ok_or_else(|| de::Error::custom(format!("`{text}` is not a hexadecimal address")))
    }
}
