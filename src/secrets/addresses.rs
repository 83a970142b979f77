//! Hides IPv4 and IPv6 addresses, but for those of the loopback.

use std::borrow::Cow;
use std::net::IpAddr;

use regex::Captures;

use crate::pattern::pattern;

/// An address has at most this many parts between colons.
const MOST_PARTS: usize = 9;

pub fn hidden(text: &str) -> Cow<'_, str> {
    pattern!(r"[\w:.-]*(?:\d\.\d+\.\d+\.\d|:\h*:)[\w:.-]*")
        .replace_all(text, |word: &Captures| in_word(&word[0]))
}

/// A label may stand before the address and a port after it, each behind a colon.
fn in_word(word: &str) -> String {
    let parts: Vec<&str> = word.trim_end_matches('.').split(':').collect();
    let (mut shown, mut at) = (Vec::new(), 0);
    while at < parts.len() {
        let mut ends = (at + 1..=parts.len().min(at + MOST_PARTS)).rev();
        let found = ends.find_map(|end| Some((stand_in(&parts[at..end].join(":"))?, end)));
        let (part, end) = found.unwrap_or((parts[at], at + 1));
        shown.push(part);
        at = end;
    }
    shown.join(":") + &word[word.trim_end_matches('.').len()..]
}

fn stand_in(text: &str) -> Option<&'static str> {
    // `Face::add` and `Abort::0` are no addresses: a network's prefix has four digits.
    let has_prefix = text.find(':') == Some(4) && text.contains(|c: char| c.is_ascii_digit());
    match text.parse().ok()? {
        IpAddr::V4(address) if !address.is_loopback() => Some("x.x.x.x"),
        IpAddr::V6(_) if has_prefix => Some("x:x::x"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::hidden;

    #[test]
    fn addresses_go_and_what_looks_like_them_stays() {
        assert_eq!(
            hidden("[2001:db8::17]:443 addr:fe80::1c2:3%ib0 ::ffff:10.1.2.3 10.1.2.3:80, fd00::9."),
            "[x:x::x]:443 addr:x:x::x%ib0 ::ffff:x.x.x.x x.x.x.x:80, x:x::x."
        );
        let plain = "Face::add Abort::0::GPU at 10:15:42 on ::1, 127.0.0.1 with lib.so.4.1.2.3";
        assert_eq!(hidden(plain), plain);
    }
}
