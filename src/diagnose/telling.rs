//! Picks the lines most worth reading from a job whose failure no rule explains.

use crate::evidence::{Citation, Line, Log};

const MOST_LINES: usize = 4;

/// The more a word suggests the end of a run, the earlier it stands.
const WORDS: [&str; 12] = [
    "fatal",
    "panic",
    "exception",
    "error",
    "abort",
    "fail",
    "cannot",
    "can't",
    "could not",
    "unable",
    "invalid",
    "not found",
];

/// The lines that look most like errors or, if none does, the last ones. In the order of the logs.
pub fn lines(logs: &[Log], cited: &[Citation]) -> Vec<Citation> {
    let is_new = |log: &Log, line: &Line| {
        !cited.iter().any(|cited| cited.source == log.source && cited.line == Some(line.number))
    };
    let all = logs.iter().flat_map(|log| {
        log.lines
            .iter()
            .filter(move |line| !line.listing && !line.text.is_empty() && is_new(log, line))
            .map(move |line| (log, line))
    });
    let weight = |line: &Line| {
        let text = line.text.to_ascii_lowercase();
        let weight =
            WORDS.iter().rev().rposition(|word| text.contains(word)).map_or(0, |at| at + 1);
        if line.handled || text.contains("warning") { weight.min(1) } else { weight }
    };
    let mut ranked: Vec<_> = all
        .map(|(log, line)| {
            (weight(line), log.length.saturating_sub(line.number), line.cite(&log.source))
        })
        .collect();
    ranked.sort_by_key(|(weight, from_end, _)| (std::cmp::Reverse(*weight), *from_end));
    ranked.dedup_by(|a, b| a.2.text == b.2.text);
    let has_errors = ranked.first().is_some_and(|(weight, ..)| *weight > 0);
    let mut lines: Vec<Citation> = ranked
        .into_iter()
        .filter(|(weight, ..)| *weight > 0 || !has_errors)
        .take(MOST_LINES)
        .map(|(.., cited)| cited)
        .collect();
    lines.sort();
    lines
}
