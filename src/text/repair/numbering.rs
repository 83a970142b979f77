//! Decides which of a file's `12: `, `[12] ` and `name: ` prefixes are labels.

use super::labels::{self, Label};
use super::row::FileRow;
use super::stamps;
use crate::evidence::shape;
use crate::text::vocabulary::{Vocabulary, has_start};
use crate::words::{first_word, is_hex_word};

/// Which doubtful prefixes come off a row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trust {
    pub rank: bool,
    pub host: bool,
}

/// Fewer evenly spaced numbers than this may well be ranks.
const LEAST_STEPS: usize = 3;

struct Numbered<'a> {
    index: usize,
    value: u32,
    rest: &'a str,
    /// Hydra never pads its labels; dbx, Julia and the sanitizers indent their lists.
    is_item: bool,
}

pub fn trust(rows: &[FileRow], known: &Vocabulary) -> Vec<Trust> {
    let host = has_host_labels(rows);
    let mut trust = vec![Trust { rank: false, host }; rows.len()];
    let texts: Vec<&str> = rows.iter().map(|row| past_certain_prefixes(&row.text, host)).collect();
    let launched = texts.iter().any(|text| has_start(text, &known.label_signs));
    for read in [labels::colon, labels::bracket] {
        let numbered = texts.iter().enumerate().filter_map(|(index, text)| {
            let Label { rank, rest, .. } = read(text)?;
            let is_item = is_item(&text[..text.len() - rest.len()], rest);
            Some(Numbered { index, value: rank?, rest, is_item })
        });
        let labelled = without_lists(numbered.collect());
        if launched || !counts_steps(&labelled) {
            labelled.iter().for_each(|row| trust[row.index].rank = true);
        }
    }
    trust
}

fn past_certain_prefixes(text: &str, has_host: bool) -> &str {
    let text = stamps::leading(text).map_or(text, |stamp| stamp.rest);
    has_host.then(|| labels::shell(text)).flatten().map_or(text, |label| label.rest)
}

/// A parallel shell labels nearly every row, and with more than one host.
fn has_host_labels(rows: &[FileRow]) -> bool {
    let hosts: Vec<&str> = rows.iter().filter_map(|row| labels::shell(&row.text)?.host).collect();
    let Some(first) = hosts.first() else { return false };
    let alike =
        || hosts.iter().filter(|host| shape::of(host.as_bytes()) == shape::of(first.as_bytes()));
    let written = rows.iter().filter(|row| !row.is_blank()).count();
    alike().count() * 4 >= written * 3 && written > LEAST_STEPS && alike().any(|host| host != first)
}

/// Whether this is plainly an entry of a list: a symbol of readelf's, a shell's job, R's output.
fn is_item(prefix: &str, rest: &str) -> bool {
    let word = first_word(rest);
    if prefix.contains('[') {
        let is_job = word.len() > 2
            && word.bytes().all(|byte| byte.is_ascii_hexdigit())
            && (rest.starts_with(' ') || rest.trim_ascii() == word);
        return prefix.starts_with(' ') || is_job || (prefix == "[1] " && rest.starts_with('"'));
    }
    is_hex_word(word) && [" GLOBAL ", " LOCAL ", " WEAK "].iter().any(|bind| rest.contains(bind))
}

fn looks_like_frame(text: &str) -> bool {
    let word = first_word(text);
    let is_name = word.len() == text.trim_ascii().len() && word.contains('_');
    is_name
        || word.contains("::")
        || word.contains("0x")
        || (word.starts_with(['(', '/']) && text.ends_with(']'))
}

/// Drops lists: rows that count up by one from a frame or an item, and do not say the same.
fn without_lists(mut rows: Vec<Numbered>) -> Vec<Numbered> {
    let follows = |a: &Numbered, b: &Numbered| a.value + 1 == b.value;
    for run in rows.chunk_by_mut(follows).filter(|run| run.len() > 1) {
        let frames = run.iter().filter(|row| row.is_item || looks_like_frame(row.rest)).count();
        let shape = |row: &Numbered| shape::of(row.rest.as_bytes());
        let differs = run.array_windows().any(|[a, b]| shape(a) != shape(b));
        if frames * 2 > run.len() && differs && run[0].value <= 1 {
            run.iter_mut().for_each(|row| row.is_item = true);
        }
    }
    rows.retain(|row| !row.is_item);
    rows
}

/// Ranks repeat or come in any order, or else count from 0 by one. Steps rise evenly.
fn counts_steps(rows: &[Numbered]) -> bool {
    let step = |pair: &[Numbered]| i64::from(pair[1].value) - i64::from(pair[0].value);
    if rows.len() < LEAST_STEPS {
        return false;
    }
    let first = step(rows);
    let says_the_same = rows.windows(2).all(|pair| pair[0].rest == pair[1].rest);
    first > 0
        && (rows[0].value, first) != (0, 1)
        && !says_the_same
        && rows.windows(2).all(|pair| step(pair) == first)
}
