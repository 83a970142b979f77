//! Chooses the lines that evidence keeps of a log, once the readers have seen them all.

use std::collections::BTreeMap;

use super::filter::Filter;
use super::repeats::Repeats;
use super::shape::shape;
use super::wanted::Wanted;
use crate::evidence::{Evidence, Line};

pub const CONTEXT_LINES: usize = 3;
const HEAD_LINES: usize = 5;
const TAIL_LINES: usize = 30;
/// Of lines that only look like errors, this many first and this many last ones are kept.
const ALARMING_LINES: usize = 20;
/// Only this many cited lines get context, or a file of stacks would be kept whole.
const CITED_WITH_CONTEXT: usize = 200;

/// Any frame can become evidence, and is then quoted in the log's words if its line is among these.
const FRAME_LINES: usize = 1000;

/// Words that make a line worth showing when no rule knows it.
pub const ALARMING: [&str; 16] = [
    "error",
    "fatal",
    "fail",
    "abort",
    "exception",
    "panic",
    "killed",
    "fault",
    "cannot",
    "could not",
    "unable to",
    "denied",
    "not found",
    "invalid",
    "timed out",
    "severe",
];

/// `filter` looks for the wanted literals and then for `ALARMING`. `totals` says how many lines of
/// the whole file match each pattern, where `lines` are only a part of it.
pub fn select(
    mut lines: Vec<Line>,
    read: &Evidence,
    (wanted, filter): (&dyn Wanted, &Filter),
    totals: &BTreeMap<usize, u64>,
) -> Vec<Line> {
    let (matching, alarming) = search(&lines, wanted, filter);
    let mut kept = Kept(vec![false; lines.len()]);
    kept.0.iter_mut().take(HEAD_LINES).for_each(|kept| *kept = true);
    kept.0.iter_mut().rev().take(TAIL_LINES).for_each(|kept| *kept = true);
    for index in
        alarming.iter().take(ALARMING_LINES).chain(alarming.iter().rev().take(ALARMING_LINES))
    {
        kept.0[*index] = true;
    }
    for (count, number) in cited(read).enumerate() {
        let index = lines.partition_point(|line| line.number < number);
        kept.around(index, if count < CITED_WITH_CONTEXT { CONTEXT_LINES } else { 0 });
    }
    let frames = read
        .processes
        .iter()
        .flat_map(|process| &process.threads)
        .flat_map(|thread| &thread.frames);
    for number in frames.filter_map(|frame| frame.log_line).take(FRAME_LINES) {
        kept.around(lines.partition_point(|line| line.number < number), 0);
    }
    for indexes in matching.values() {
        let mut repeats = Repeats::default();
        for &index in indexes {
            if repeats.admit(shape(lines[index].text.as_bytes()), || index) {
                kept.around(index, CONTEXT_LINES);
            }
        }
        repeats.last.iter().for_each(|index| kept.around(*index, CONTEXT_LINES));
    }
    for (pattern, indexes) in &matching {
        let total = totals.get(pattern).copied().unwrap_or(0).max(indexes.len() as u64);
        let shown = || indexes.iter().filter(|index| kept.0[**index]);
        if let Some(&last) = shown().next_back() {
            lines[last].repeats = lines[last].repeats.max(total - shown().count() as u64);
        }
    }
    lines.into_iter().zip(kept.0).filter_map(|(line, kept)| kept.then_some(line)).collect()
}

struct Kept(Vec<bool>);

impl Kept {
    fn around(&mut self, index: usize, context: usize) {
        let end = (index + context + 1).min(self.0.len());
        self.0[index.saturating_sub(context).min(end)..end].fill(true);
    }
}

/// The indexes of the lines that match each pattern, and of the first alarming line of each shape.
fn search(
    lines: &[Line],
    wanted: &dyn Wanted,
    filter: &Filter,
) -> (BTreeMap<usize, Vec<usize>>, Vec<usize>) {
    let wanted_count = wanted.literals().len();
    let mut matching = BTreeMap::<usize, Vec<usize>>::new();
    let (mut alarming, mut shapes) = (Vec::new(), foldhash::HashSet::default());
    let mut literals = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        filter.find(line.text.as_bytes(), |_, literal| literals.push(literal));
        literals.sort_unstable();
        literals.dedup();
        for literal in literals.drain(..) {
            if literal >= wanted_count {
                alarming.extend(shapes.insert(shape(line.text.as_bytes())).then_some(index));
            } else if let Some(pattern) = wanted.pattern_of(literal, line) {
                let indexes = matching.entry(pattern).or_default();
                indexes.extend((indexes.last() != Some(&index)).then_some(index));
            }
        }
    }
    (matching, alarming)
}

fn cited(read: &Evidence) -> impl Iterator<Item = u64> {
    let facts = read.facts.iter().chain(read.processes.iter().flat_map(|process| &process.facts));
    let of_processes = read.processes.iter().flat_map(|process| &process.evidence);
    of_processes.chain(facts.flat_map(|fact| &fact.evidence)).filter_map(|citation| citation.line)
}
