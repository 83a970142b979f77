//! Fills a rule's title, explanation and advice with captured values.

use std::collections::BTreeMap;

use bytesize::ByteSize;
use jiff::SignedDuration;

use crate::units;

/// A value from a log is cut here, so that one long line cannot swamp the advice.
const LONGEST_VALUE: usize = 200;
/// `{name:whole}` is for a sentence that the program itself put together.
const LONGEST_ACCOUNT: usize = 800;

const UNITS: [&str; 4] = ["whole", "bytes", "kibibytes", "seconds"];

enum Piece<'a> {
    Text(&'a str),
    /// With the unit that follows its colon, if one does.
    Name(&'a str, Option<&'a str>),
    /// `{?a|b}` needs one of the names to have a value, and `{!a|b}` none. Neither prints anything.
    Condition {
        names: &'a str,
        is_wanted: bool,
    },
    OpenOptional,
    CloseOptional,
}

/// Where a template has come to. What stands between backquotes is a command, unless it is one
/// value alone.
#[derive(Clone, Copy)]
enum Span<'a> {
    Prose,
    Opened,
    /// With the quote mark that the command itself has open, or an empty text.
    Command(&'a str),
}

impl<'a> Span<'a> {
    fn after(self, character: &'a str) -> Span<'a> {
        match (self, character) {
            (Span::Prose, "`") => Span::Opened,
            (Span::Prose, _) | (_, "`") => Span::Prose,
            (Span::Opened | Span::Command(""), "'" | "\"") => Span::Command(character),
            (Span::Command(open), _) if open != character => self,
            _ => Span::Command(""),
        }
    }

    /// In a command, a value is one word that no shell acts on.
    fn written(self, value: String, is_last: bool) -> String {
        let open = match self {
            Span::Prose => return value,
            Span::Opened if is_last => return value,
            Span::Opened => "",
            Span::Command(open) => open,
        };
        let quoter = shlex::Quoter::new().allow_nul(true);
        // A backquote would end the command for its reader, so it is written as its code.
        let parts = value.split('`').map(|part| quoter.quote(part).unwrap_or_default());
        let word = parts.collect::<Vec<_>>().join(r"$'\140'");
        if word == value { value } else { format!("{open}{word}{open}") }
    }
}

fn pieces(mut rest: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let name =
            rest.strip_prefix('{').and_then(|inner| inner.split_once('}')).map(|(name, _)| name);
        let is_word = |word: &str| {
            !word.is_empty()
                && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        let parts = name.map(|name| {
            name.split_once(':').map_or((name, None), |(name, unit)| (name, Some(unit)))
        });
        let parts = parts
            .filter(|(name, unit)| is_word(name) && unit.is_none_or(|unit| UNITS.contains(&unit)));
        let is_condition = |name: &&str| {
            let is_name = |name: &str| name.split('-').all(is_word);
            name.strip_prefix(['?', '!']).is_some_and(|names| names.split('|').all(is_name))
        };
        if let Some(whole) = name.filter(is_condition) {
            rest = rest.get(whole.len() + 2..)?;
            return Some(Piece::Condition {
                names: &whole[1..],
                is_wanted: whole.starts_with('?'),
            });
        }
        let (piece, length) = match (rest.get(..2), name.zip(parts)) {
            (Some("{{"), _) => (Piece::Text("{"), 2),
            (Some("}}"), _) => (Piece::Text("}"), 2),
            (Some("[["), _) => (Piece::OpenOptional, 2),
            (Some("]]"), _) => (Piece::CloseOptional, 2),
            (_, Some((whole, (name, unit)))) => (Piece::Name(name, unit), whole.len() + 2),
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
        .filter_map(|piece| if let Piece::Name(name, _) = piece { Some(name) } else { None })
}

/// The names that the text's conditions ask about.
pub fn conditions(template: &str) -> impl Iterator<Item = &str> {
    let names = |piece| if let Piece::Condition { names, .. } = piece { Some(names) } else { None };
    pieces(template).filter_map(names).flat_map(|names| names.split('|'))
}

/// Replaces each `%{name}` that a `[texts]` table knows.
pub fn insert_texts(template: &mut String, texts: &BTreeMap<String, String>) {
    for (name, text) in texts.iter() {
        let mut names = template.split("%{").skip(1).filter_map(|rest| rest.split_once('}'));
        if names.any(|(used, _)| used == name) {
            *template = template.replace(&format!("%{{{name}}}"), text);
        }
    }
}

/// The text, with `?` for each missing value, and whether none was missing.
pub fn fill(template: &str, values: &BTreeMap<String, String>) -> (String, bool) {
    let mut text = String::new();
    let mut is_whole = true;
    // For each open `[[`: where its text starts, and whether the text before it was whole.
    let mut open = Vec::new();
    let mut span = Span::Prose;
    let mut pieces = pieces(template).peekable();
    while let Some(piece) = pieces.next() {
        match piece {
            Piece::Text(part) => {
                text.push_str(part);
                span = span.after(part);
            }
            Piece::Name(name, unit) => match values.get(name).filter(|value| !value.is_empty()) {
                Some(value) => {
                    let readable =
                        unit.filter(|it| *it != "whole").and_then(|it| readable(value, it));
                    let value = readable.as_ref().unwrap_or(value);
                    let longest =
                        if unit == Some("whole") { LONGEST_ACCOUNT } else { LONGEST_VALUE };
                    let cut = value.chars().nth(longest).map(|_| '…');
                    let value: String = value.chars().take(longest).chain(cut).collect();
                    let is_last = matches!(pieces.peek(), Some(Piece::Text("`")));
                    text.push_str(&span.written(value, is_last));
                    span = span.after("");
                }
                None => {
                    text.push('?');
                    is_whole = false;
                }
            },
            Piece::Condition { names, is_wanted } => {
                let has = |name| values.get(name).is_some_and(|value: &String| !value.is_empty());
                is_whole &= names.split('|').any(has) == is_wanted;
            }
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

/// `71938244kb` as `68.6 GiB`, `43260` as `12h 1m`. `unit` is that of a number that states none.
fn readable(value: &str, unit: &str) -> Option<String> {
    if unit == "seconds" {
        return Some(format!("{:#}", SignedDuration::from_secs(value.parse().ok()?)));
    }
    Some(ByteSize(units::bytes(&format!("{value} {unit}"))?).to_string())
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
    fn sizes_and_times_are_made_readable() {
        let fill =
            |template, value: &str| fill(template, &BTreeMap::from([("n".into(), value.into())])).0;
        assert_eq!(fill("{n:bytes}", "71938244kb"), "68.6 GiB");
        assert_eq!(fill("{n:kibibytes}", "2048"), "2.0 MiB");
        assert_eq!(fill("{n:seconds}", "43260"), "12h 1m");
        assert_eq!(fill("{n:bytes}", "unlimited"), "unlimited");
    }

    #[test]
    fn a_value_in_a_command_reaches_a_shell_as_one_word() {
        for value in ["a.dat", "run (2)/in.dat", "$(echo x)", "it's \"$HOME\"", "`echo x`; *"] {
            let values = BTreeMap::from([("file".to_string(), value.to_string())]);
            for command in ["printf %s {file}", "printf %s '{file}'", "printf %s \"{file}\""] {
                let text = fill(&format!("Don't wait: run `{command}`."), &values).0;
                let mut bash = std::process::Command::new("bash");
                let printed = bash.args(["-c", text.split('`').nth(1).unwrap()]).output().unwrap();
                assert_eq!(printed.stdout, value.as_bytes(), "{text}");
            }
            assert_eq!(fill("`ls` {file} `{file}`", &values).0, format!("`ls` {value} `{value}`"));
        }
    }

    #[test]
    fn a_condition_keeps_or_drops_its_text() {
        let values = BTreeMap::from([("pbs".to_string(), "yes".to_string())]);
        let text = "See [[{?slurm}sacct]][[{?pbs|lsf}the record]][[{!pbs} or ask]].";
        assert_eq!(fill(text, &values), ("See the record.".into(), true));
        assert!(!fill("{?slurm}Raise --time.", &values).1);
    }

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
