//! Fills a rule's title, explanation and advice with captured values.

use std::collections::BTreeMap;

/// A value from a log is cut here, so that one long line cannot swamp the advice.
const LONGEST_VALUE: usize = 200;

enum Piece<'a> {
    Text(&'a str),
    Name(&'a str),
    OpenOptional,
    CloseOptional,
}

fn pieces(mut rest: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let name =
            rest.strip_prefix('{').and_then(|inner| inner.split_once('}')).map(|(name, _)| name);
        let name = name.filter(|name| {
            !name.is_empty()
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        });
        let (piece, length) = match (rest.get(..2), name) {
            (Some("{{"), _) => (Piece::Text("{"), 2),
            (Some("}}"), _) => (Piece::Text("}"), 2),
            (Some("[["), _) => (Piece::OpenOptional, 2),
            (Some("]]"), _) => (Piece::CloseOptional, 2),
            (_, Some(name)) => (Piece::Name(name), name.len() + 2),
            _ => {
                let length = rest.chars().next()?.len_utf8();
                (Piece::Text(rest.get(..length)?), length)
            }
        };
        rest = rest.get(length..)?;
        Some(piece)
    })
}

pub fn names(template: &str) -> impl Iterator<Item = &str> {
    pieces(template)
        .filter_map(|piece| if let Piece::Name(name) = piece { Some(name) } else { None })
}

/// The text, with `?` for each missing value, and whether none was missing.
pub fn fill(template: &str, values: &BTreeMap<String, String>) -> (String, bool) {
    let mut text = String::new();
    let mut is_whole = true;
    // For each open `[[`: where its text starts, and whether the text before it was whole.
    let mut open = Vec::new();
    for piece in pieces(template) {
        match piece {
            Piece::Text(part) => text.push_str(part),
            Piece::Name(name) => match values.get(name).filter(|value| !value.is_empty()) {
                Some(value) => {
                    text.extend(value.chars().take(LONGEST_VALUE));
                    text.extend(value.chars().nth(LONGEST_VALUE).map(|_| '…'));
                }
                None => {
                    text.push('?');
                    is_whole = false;
                }
            },
            Piece::OpenOptional => open.push((text.len(), std::mem::replace(&mut is_whole, true))),
            Piece::CloseOptional => match open.pop() {
                Some((start, was_whole)) => {
                    if !std::mem::replace(&mut is_whole, was_whole) {
                        text.truncate(start);
                    }
                }
                None => text.push_str("]]"),
            },
        }
    }
    (text, is_whole)
}

/// Only those of the texts that have all their values.
pub fn fill_each(templates: &[String], values: &BTreeMap<String, String>) -> Vec<String> {
    let filled = templates.iter().map(|template| fill(template, values));
    filled.filter(|(text, is_whole)| *is_whole && !text.is_empty()).map(|(text, _)| text).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn optional_text_goes_with_its_missing_value() {
        let values = BTreeMap::from([("host".to_string(), "{rank}".to_string())]);
        assert_eq!(
            fill("Died[[ on {host}[[, rank {rank}]]]] {{x}}", &values),
            ("Died on {rank} {x}".into(), true)
        );
        assert_eq!(fill("Rank {rank} died", &values), ("Rank ? died".into(), false));
    }
}
