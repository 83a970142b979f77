//! The small pieces of syntax that formats share.

use std::str::FromStr;

use regex::Captures;

use crate::evidence::Address;

/// Reads the named groups of a match.
pub trait Groups<'t> {
    fn text(&self, name: &str) -> Option<&'t str>;

    fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.text(name)?.parse().ok()
    }

    fn address(&self, name: &str) -> Option<Address> {
        Address::parse(self.text(name)?)
    }

    fn owned<T: From<&'t str>>(&self, name: &str) -> Option<T> {
        self.text(name).map(Into::into)
    }
}

impl<'t> Groups<'t> for Captures<'t> {
    fn text(&self, name: &str) -> Option<&'t str> {
        self.name(name).map(|group| group.as_str()).filter(|text| !text.is_empty())
    }
}

pub fn after<'t>(text: &'t str, marker: &str) -> Option<&'t str> {
    text.split_once(marker).map(|(_, rest)| rest)
}

pub fn between<'t>(text: &'t str, start: &str, end: &str) -> Option<&'t str> {
    after(text, start)?.split_once(end).map(|(inside, _)| inside)
}

/// The decimal number that `text` starts with, and the rest.
pub fn leading_number<T: FromStr>(text: &str) -> Option<(T, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let (number, rest) = text.split_at_checked(digits)?;
    Some((number.parse().ok()?, rest))
}

pub fn number_after<T: FromStr>(text: &str, marker: &str) -> Option<T> {
    leading_number(after(text, marker)?.trim_start()).map(|(number, _)| number)
}

/// The `0x` address that `text` starts with, and the rest without its leading blank.
pub fn leading_address(text: &str) -> Option<(Address, &str)> {
    let text = text.strip_prefix("0x")?;
    let digits = text.bytes().take_while(u8::is_ascii_hexdigit).count();
    let (number, rest) = text.split_at_checked(digits)?;
    Some((Address::parse(number)?, rest.trim_start()))
}

pub fn address_after(text: &str, marker: &str) -> Option<Address> {
    let rest = after(text, marker)?.trim_start();
    if rest.starts_with("(nil)") {
        return Some(Address(0));
    }
    let digits = rest.trim_start_matches("0x").split(|c: char| !c.is_ascii_hexdigit()).next()?;
    Address::parse(digits)
}

/// `#12 rest`, as gdb and its imitators start a frame.
pub fn numbered_frame(text: &str) -> Option<(u64, &str)> {
    let (number, rest) = leading_number(text.strip_prefix('#')?)?;
    (rest.is_empty() || rest.starts_with(' ')).then(|| (number, rest.trim_start()))
}

/// `file:line` or `file:line:column`.
pub fn place(text: &str) -> Option<(&str, u32)> {
    fn numbered(text: &str) -> Option<(&str, u32)> {
        let (file, number) = text.rsplit_once(':')?;
        Some((file, number.parse().ok()?))
    }
    let (file, last) = numbered(text)?;
    Some(numbered(file).unwrap_or((file, last)))
}
