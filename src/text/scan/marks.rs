//! Finds the lines of one block that a rule or a reader wants.

use std::ops::Range;

use foldhash::HashMap;

use super::blocks::Block;
use super::dull::Dull;
use crate::evidence::Line;
use crate::evidence::shape;
use crate::text::filter::Filter;
use crate::text::vocabulary::Vocabulary;
use crate::text::wanted::Wanted;
use crate::text::{readers, repair};

/// Of a longer line, only this much on each side of a literal is read.
const REACH: usize = repair::LONGEST_LINE / 2;
/// After a block has given the same answer this often for lines that differ only in long numbers
/// and fractions, the rules are not asked again.
const SAME_ANSWERS: u8 = 4;
/// A literal that so many unlike lines of a block hold is part of the log's prose. In the rest of
/// the block, an alarming word is passed over, and a rule's needs its patterns' other texts beside it.
const LINES_OF_PROSE: u8 = 32;
/// One that was prose in each of so many blocks at the log's start is known for it this soon.
pub const TRIAL_BLOCKS: usize = 64;
const LINES_OF_KNOWN_PROSE: u8 = 2;

/// What the literals of a search stand for.
pub struct Search<'a> {
    pub wanted: &'a dyn Wanted,
    pub known: &'a Vocabulary,
    /// Looks for the wanted literals, and then for the readers'.
    pub filter: Filter,
    pub wanted_count: usize,
    /// For each wanted literal, in how many of the trial's blocks it was prose.
    pub times_prose: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    Pattern(usize),
    /// The line opens a record of some format.
    Record,
    /// The line only holds the readers' literal of this index.
    Mention(usize),
}

pub struct Mark {
    pub reason: Reason,
    /// How many line feeds of the block come before it.
    pub row: u64,
    pub range: Range<usize>,
    pub shape: u64,
}

pub struct Marked {
    pub marks: Vec<Mark>,
    pub line_feeds: u64,
    /// For each wanted literal, how many more unlike lines would have been judged.
    patience: Vec<u8>,
}

/// The line that the latest literal was found in.
#[derive(Default)]
struct Candidate {
    range: Range<usize>,
    row: u64,
    likeness: Option<u64>,
    literals: Vec<usize>,
    repaired: Vec<Line>,
    /// The pattern of its alarming words, once one has given it.
    sound: Option<Reason>,
    first_mark: usize,
}

struct Answer {
    reason: Option<Reason>,
    times: u8,
    shape: u64,
}

impl Search<'_> {
    /// Takes note of a block of the trial.
    pub fn learn(&mut self, marked: &Marked) {
        for (times, left) in self.times_prose.iter_mut().zip(&marked.patience) {
            *times += usize::from(*left == 0);
        }
    }

    pub fn wants(&self, line: &[u8]) -> bool {
        !self.mark_within(line, std::iter::once(0..line.len())).marks.is_empty()
    }

    pub fn mark(&self, block: &mut Block, dull: &Dull, scratch: &mut Vec<u8>) -> Marked {
        // Colours can split a literal, and a file system can leave holes of zeros.
        if memchr::memchr2(0x1b, 0, block.bytes()).is_some() {
            block.shorten(repair::strip_controls);
        }
        self.mark_within(block.bytes(), dull.others(block.bytes(), scratch).into_iter())
    }

    fn mark_within(&self, bytes: &[u8], stretches: impl Iterator<Item = Range<usize>>) -> Marked {
        let mut marks = Vec::<Mark>::new();
        let mut answers = HashMap::<(u64, usize), Answer>::default();
        let mut line = Candidate::default();
        let patience = |times: &usize| {
            if *times < TRIAL_BLOCKS { LINES_OF_PROSE } else { LINES_OF_KNOWN_PROSE }
        };
        let mut patience: Vec<u8> = self.times_prose.iter().map(patience).collect();
        let mut found = |at: usize, literal: usize| {
            let is_prose = patience.get(literal) == Some(&0);
            let is_a_word = || literal < self.wanted_count && self.wanted.is_a_word(literal);
            if is_prose && is_a_word() {
                return;
            }
            if !line.range.contains(&at) {
                line.move_to(bytes, at, marks.len());
            }
            let text = &bytes[line.range.clone()];
            if line.literals.contains(&literal) || is_prose && !self.may_match(literal, text) {
                return;
            }
            line.literals.push(literal);
            let likeness = *line.likeness.get_or_insert_with(|| shape::with_codes(text));
            let answer = answers.entry((likeness, literal)).or_insert(Answer {
                reason: None,
                times: 0,
                shape: 0,
            });
            if answer.times < SAME_ANSWERS {
                if let Some(left) = patience.get_mut(literal).filter(|_| answer.times == 0) {
                    *left = left.saturating_sub(1);
                }
                let known = line.sound.filter(|_| is_a_word());
                let reason = known.or_else(|| self.ask(literal, text, &mut line.repaired));
                line.sound = line.sound.or(reason.filter(|_| is_a_word()));
                let times = if reason == answer.reason { answer.times + 1 } else { 1 };
                *answer = Answer { reason, times, shape: reason.map_or(0, |_| shape::of(text)) };
            }
            let is_new = |reason: &Reason| {
                marks[line.first_mark..].iter().all(|mark| mark.reason != *reason)
            };
            if let Some(reason) = answer.reason.filter(is_new) {
                marks.push(Mark {
                    reason,
                    row: line.row,
                    range: line.range.clone(),
                    shape: answer.shape,
                });
            }
        };
        for Range { start, end } in stretches {
            self.filter.find(&bytes[start..end], |at, literal| found(start + at, literal));
        }
        let line_feeds = line.row + count_line_feeds(&bytes[line.range.start..]);
        Marked { marks, line_feeds, patience }
    }

    /// Other characters than these may be changed by the repair.
    fn may_match(&self, literal: usize, text: &[u8]) -> bool {
        let is_plain = text.iter().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
        let mut text = text.to_ascii_lowercase();
        text.dedup_by(|a, b| (*a, *b) == (b' ', b' '));
        !is_plain || str::from_utf8(&text).is_ok_and(|text| self.wanted.may_match(literal, text))
    }

    fn ask(&self, literal: usize, text: &[u8], repaired: &mut Vec<Line>) -> Option<Reason> {
        if repaired.is_empty() {
            repair::alone(text, self.known, repaired);
        }
        if literal >= self.wanted_count {
            let is_record = repaired.iter().any(|line| readers::opens_record(&line.text));
            return Some(if is_record { Reason::Record } else { Reason::Mention(literal) });
        }
        repaired.iter().find_map(|line| self.wanted.pattern_of(literal, line)).map(Reason::Pattern)
    }
}

impl Candidate {
    fn move_to(&mut self, bytes: &[u8], at: usize, first_mark: usize) {
        let near = at.saturating_sub(REACH).max(self.range.start)..(at + REACH).min(bytes.len());
        let start = memchr::memrchr2(b'\n', b'\r', &bytes[near.start..at])
            .map_or(near.start, |end| near.start + end + 1);
        let end = memchr::memchr2(b'\n', b'\r', &bytes[at..near.end])
            .map_or(near.end, |length| at + length);
        self.row += count_line_feeds(&bytes[self.range.start..start]);
        if self.range.is_empty() || bytes[self.range.clone()] != bytes[start..end] {
            self.likeness = None;
        }
        self.range = start..end;
        self.literals.clear();
        self.repaired.clear();
        self.sound = None;
        self.first_mark = first_mark;
    }
}

fn count_line_feeds(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}
