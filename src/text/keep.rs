//! Chooses the lines that evidence keeps of a log, once the readers have seen them all.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::repeats::Repeats;
use super::wanted::Wanted;
use crate::evidence::shape;
use crate::evidence::{Evidence, Line};

/// Enough for the message under a banner.
pub const CONTEXT_LINES: usize = 5;
const HEAD_LINES: usize = 5;
const TAIL_LINES: usize = 30;
/// In a part of a large log, a wider gap between two lines is output that was skipped.
const MOST_BLANK_LINES: u64 = 4;
/// Only this many cited lines get context, or a file of stacks would be kept whole.
const CITED_WITH_CONTEXT: usize = 200;

/// Any frame can become evidence, and is then quoted in the log's words if its line is among these.
const FRAME_LINES: usize = 1000;

/// What is known of a file of which only a part is at hand.
pub struct WholeLog<'a> {
    /// How many lines match each pattern.
    pub totals: BTreeMap<usize, u64>,
    /// The numbers of the lines that only repeat the report of a crash, in order.
    pub folded: &'a [u64],
}

pub fn select(
    mut lines: Vec<Line>,
    read: &Evidence,
    wanted: &dyn Wanted,
    whole: Option<&WholeLog>,
) -> Vec<Line> {
    let frames = read.processes.iter().flat_map(|process| &process.threads);
    let frames = frames.flat_map(|thread| &thread.frames).filter_map(|frame| frame.log_line);
    let index_of = |number| lines.partition_point(|line| line.number < number);
    let frames: Vec<usize> = frames.map(index_of).filter(|at| *at < lines.len()).collect();
    let reported: HashSet<u64> = cited(read).collect();
    frames.iter().for_each(|at| lines[*at].aside |= !reported.contains(&lines[*at].number));
    wanted.mark_asides(&mut lines);

    let matching = search(&lines, wanted);
    let mut is_ordinary: Vec<bool> = lines.iter().map(Line::may_be_ordinary).collect();
    matching.values().flatten().for_each(|index| is_ordinary[*index] = false);
    let mut kept = Kept(vec![false; lines.len()]);
    kept.0.iter_mut().take(HEAD_LINES).for_each(|kept| *kept = true);
    kept.0.iter_mut().rev().take(TAIL_LINES).for_each(|kept| *kept = true);
    // These show how far the work had come, and since when, however long the job took to die.
    let last_ordinary = (0..lines.len()).rev().filter(|at| is_ordinary[*at]).take(TAIL_LINES);
    let first_timed = lines.iter().position(|line| line.time.is_some());
    last_ordinary.chain(first_timed).for_each(|index| kept.around(index, 0));
    for (count, number) in cited(read).enumerate() {
        let index = lines.partition_point(|line| line.number < number);
        kept.around(index, if count < CITED_WITH_CONTEXT { CONTEXT_LINES } else { 0 });
    }
    frames.into_iter().take(FRAME_LINES).for_each(|index| kept.around(index, 0));
    for indexes in matching.values() {
        let mut repeats = Repeats::default();
        for &index in indexes {
            if repeats.admit(shape::of(lines[index].text.as_bytes()), || index) {
                kept.around(index, CONTEXT_LINES);
            }
        }
        repeats.last.iter().for_each(|index| kept.around(*index, CONTEXT_LINES));
    }
    for (pattern, indexes) in &matching {
        let total = whole
            .and_then(|whole| whole.totals.get(pattern))
            .copied()
            .unwrap_or(0)
            .max(indexes.len() as u64);
        let shown = || indexes.iter().filter(|index| kept.0[**index]);
        if let Some(&last) = shown().next_back() {
            lines[last].repeats = lines[last].repeats.max(total - shown().count() as u64);
        }
    }
    let (mut previous, mut quiet) = (0, 0);
    let mut selected = Vec::with_capacity(kept.0.iter().filter(|is_kept| **is_kept).count());
    for ((mut line, is_kept), is_ordinary) in lines.into_iter().zip(kept.0).zip(is_ordinary) {
        let step = line.number.saturating_sub(previous);
        let gap = step.saturating_sub(1);
        let before = |end| whole.map_or(0, |it| it.folded.partition_point(|at| *at < end) as u64);
        let folded = before(line.number).saturating_sub(before(previous)).min(gap);
        let is_blank = whole.is_none() || gap - folded <= MOST_BLANK_LINES * (1 + folded);
        quiet += if is_blank { gap } else { folded };
        previous = line.number;
        if is_kept {
            line.quiet_dropped = std::mem::take(&mut quiet);
            selected.push(line);
        } else {
            quiet += u64::from(!is_ordinary && step > 0);
        }
    }
    selected
}

struct Kept(Vec<bool>);

impl Kept {
    fn around(&mut self, index: usize, context: usize) {
        let end = (index + context + 1).min(self.0.len());
        self.0[index.saturating_sub(context).min(end)..end].fill(true);
    }
}

/// The indexes of the lines that match each pattern.
fn search(lines: &[Line], wanted: &dyn Wanted) -> BTreeMap<usize, Vec<usize>> {
    let mut matching = BTreeMap::<usize, Vec<usize>>::new();
    let mut patterns = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let is_twin = |other: &Line| other.text == line.text && other.joints == line.joints;
        if !lines[..index].last().is_some_and(is_twin) {
            patterns = wanted.patterns_of(line);
        }
        for &pattern in &patterns {
            let indexes = matching.entry(pattern).or_default();
            indexes.extend((indexes.last() != Some(&index)).then_some(index));
        }
    }
    matching
}

fn cited(read: &Evidence) -> impl Iterator<Item = u64> {
    let facts = read.facts.iter().chain(read.processes.iter().flat_map(|process| &process.facts));
    let of_processes = read.processes.iter().flat_map(|process| &process.evidence);
    of_processes.chain(facts.flat_map(|fact| &fact.evidence)).filter_map(|citation| citation.line)
}
