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

/// What these print is that a process ended, and never why.
const LAUNCHERS: [&str; 5] = ["srun:", "slurmstepd", "mpirun ", "mpiexec ", "aprun:"];
/// A program says why it stops at most this many lines before it does.
const LINES_TO_THE_STOP: u64 = 12;
const LINES_TO_THE_STOP_OF_A_RANK: u64 = 100;

/// The error, or else the last line, that a rank printed before the line at which it stopped.
pub fn reason_for(stop: &Citation, rank: Option<u32>, logs: &[Log]) -> Option<Citation> {
    let (log, end) = logs.iter().find(|log| log.source == stop.source).zip(stop.line)?;
    let is_own = |line: &Line| rank.zip(line.rank).is_none_or(|(ours, theirs)| ours == theirs);
    // The survivors' complaints can push the reason far up, where only its rank identifies it.
    let mention = rank.map(|rank| format!("rank {rank}"));
    let names_rank = |line: &Line| {
        let after = mention.as_ref().and_then(|mention| {
            Some(line.text.to_ascii_lowercase().split_once(mention)?.1.to_string())
        });
        (rank.is_some() && line.rank == rank)
            || after.is_some_and(|after| !after.starts_with(|c: char| c.is_ascii_digit()))
    };
    let reach = |line: &Line| {
        if names_rank(line) { LINES_TO_THE_STOP_OF_A_RANK } else { LINES_TO_THE_STOP }
    };
    let above =
        log.lines.iter().filter(|line| line.number < end && end - line.number <= reach(line));
    let is_its_last_word = |line: &Line| {
        rank.is_some() && line.rank == rank && line.text.contains(char::is_alphabetic)
    };
    let reasons = above.filter(|line| is_its_last_word(line) || (is_own(line) && weight(line) > 1));
    let line = reasons.max_by_key(|line| (names_rank(line), weight(line)))?;
    Some(line.cite(&log.source))
}

fn weight(line: &Line) -> usize {
    let text = line.text.to_ascii_lowercase();
    let weight =
        WORDS.iter().position(|word| text.contains(word)).map_or(0, |at| WORDS.len() + 1 - at);
    let is_launchers = LAUNCHERS.iter().any(|name| text.starts_with(name));
    if line.handled || line.listing || is_launchers || text.contains("warning") {
        weight.min(1)
    } else {
        weight
    }
}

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
