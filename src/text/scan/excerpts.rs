//! Gathers, block after block, the head and tail of a large log and the lines around its marks.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

use super::marks::{Mark, Marked, Reason};
use crate::text::keep::CONTEXT_LINES;
use crate::text::readers;
use crate::text::repair::{self, LONGEST_LINE};
use crate::text::repeats::Repeats;
use crate::text::vocabulary::Vocabulary;

const HEAD_LINES: u64 = 200;
const TAIL_LINES: usize = 1000;
/// A reader needs what leads up to its literal, and the rest of a record amid other ranks' output.
const LINES_BEFORE_RECORD: usize = 10;
const LINES_AFTER_RECORD: u64 = 200;
/// What may be gathered, counting `LINE_OVERHEAD` for each line: over a million frames.
const MOST_BYTES: usize = 256 << 20;
const LINE_OVERHEAD: usize = 128;
/// The last of `MOST_BYTES` are saved for rules' lines, and for records unlike the earlier ones.
const RESERVED_BYTES: usize = 32 << 20;
const RECORDS_OF_A_SHAPE: u32 = 8;
/// A literal that keeps turning up outside records is part of the program's own chatter.
const MENTIONS_OF_A_LITERAL: u32 = 50;

/// A line of the file, or a part of a very long one.
pub struct Raw {
    pub number: u64,
    /// Where it starts in the stream.
    position: u64,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Excerpts {
    lines: Vec<Raw>,
    size: usize,
    /// Whether a line was wanted and there was no room for it.
    pub is_full: bool,
    /// The number of the first line that is longer than a block.
    pub endless_line: Option<u64>,
    line_feeds: u64,
    /// Where the current block starts in the stream.
    position: u64,
    ends_inside_line: bool,
    /// Lines before this position are dealt with; later ones are wanted up to the number `until`.
    taken: u64,
    until: u64,
    /// Whether those lines are wanted for a reader.
    follows_record: bool,
    /// The last lines of the blocks before.
    recent: VecDeque<Raw>,
    repeats: BTreeMap<usize, Repeats<Raw>>,
    records: HashMap<u64, u32>,
    mentions: HashMap<usize, u32>,
}

impl Excerpts {
    pub fn new() -> Self {
        // Pages that stay untouched cost nothing, and a list that grows leaves its old copies behind.
        let lines = Vec::with_capacity(MOST_BYTES / LINE_OVERHEAD);
        Excerpts { lines, until: HEAD_LINES, ..Excerpts::default() }
    }

    pub fn add(&mut self, block: &[u8], marked: &Marked, is_near_end: bool, known: &Vocabulary) {
        let mut next = (0, self.line_feeds + 1);
        for mark in &marked.marks {
            let number = self.line_feeds + 1 + mark.row;
            let Some((before, after)) = self.window(block, mark, number) else { continue };
            next = self.take_wanted(block, next, mark.range.start, known);
            self.take_before(block, mark.range.start, number, before);
            self.take(self.raw(block, mark.range.clone(), number));
            self.until = self.until.max(number + after);
            next = next.max((mark.range.end, number));
        }
        self.take_wanted(block, next, block.len(), known);

        let count = if is_near_end { TAIL_LINES } else { LINES_BEFORE_RECORD };
        let last =
            self.lines_before(block, block.len(), self.line_feeds + marked.line_feeds + 1, count);
        self.recent.extend(last);
        self.recent.drain(..self.recent.len().saturating_sub(count));
        if block.len() > LONGEST_LINE && marked.line_feeds == 0 && !block.contains(&b'\r') {
            self.endless_line.get_or_insert(self.line_feeds + 1);
        }
        self.line_feeds += marked.line_feeds;
        self.position += block.len() as u64;
        self.ends_inside_line = block.last().map_or(self.ends_inside_line, |byte| *byte != b'\n');
    }

    /// How many lines before and after a mark to take, unless enough like it were taken.
    fn window(&mut self, block: &[u8], mark: &Mark, number: u64) -> Option<(usize, u64)> {
        if let Reason::Mention(literal) = mark.reason {
            let count = self.mentions.entry(literal).or_default();
            *count = count.saturating_add(1);
            (*count <= MENTIONS_OF_A_LITERAL).then_some(())?;
        }
        let Reason::Pattern(pattern) = mark.reason else {
            if self.size > MOST_BYTES - RESERVED_BYTES {
                self.is_full = true;
                (self.size < MOST_BYTES).then_some(())?;
                let count = self.records.entry(mark.shape).or_default();
                *count = count.saturating_add(1);
                (*count <= RECORDS_OF_A_SHAPE).then_some(())?;
            }
            self.follows_record = true;
            return Some((LINES_BEFORE_RECORD, LINES_AFTER_RECORD));
        };
        let position = self.position + mark.range.start as u64;
        let raw = || Raw { number, position, bytes: block[mark.range.clone()].to_vec() };
        let is_kept = self.repeats.entry(pattern).or_default().admit(mark.shape, raw);
        // Blank lines count here, and not in the context that is kept.
        is_kept.then_some((2 * CONTEXT_LINES, 2 * CONTEXT_LINES as u64))
    }

    /// Takes the wanted lines from an offset, whose line has this number, to `end`. Says how far it came.
    fn take_wanted(
        &mut self,
        block: &[u8],
        (mut start, mut number): (usize, u64),
        end: usize,
        known: &Vocabulary,
    ) -> (usize, u64) {
        while start < end && number <= self.until {
            let length = memchr::memchr(b'\n', &block[start..end]);
            let stop = length.map_or(end, |length| start + length);
            // A line longer than a block goes on in each; its start is enough.
            if start > 0 || !self.ends_inside_line {
                self.take(self.raw(block, start..stop, number));
            }
            if number == self.until && self.is_in_record(known) {
                self.until += LINES_AFTER_RECORD;
            }
            (start, number) = length.map_or((end, number), |_| (stop + 1, number + 1));
        }
        (start, number)
    }

    /// Whether a stack goes on past its window, as a deep one does with no literal in its frames.
    fn is_in_record(&mut self, known: &Vocabulary) -> bool {
        let mut lines = Vec::new();
        if self.follows_record && self.size <= MOST_BYTES - RESERVED_BYTES {
            let last = self.lines.iter().rev().take(LINES_BEFORE_RECORD);
            last.for_each(|raw| repair::alone(&raw.bytes, known, &mut lines));
        }
        self.is_full |= self.follows_record && self.size > MOST_BYTES - RESERVED_BYTES;
        self.follows_record = lines.iter().any(|line| readers::opens_record(&line.text));
        self.follows_record
    }

    fn take_before(&mut self, block: &[u8], end: usize, number: u64, count: usize) {
        if self.taken >= self.position + end as u64 || self.until + 1 >= number {
            return;
        }
        let here = self.lines_before(block, end, number, count);
        let earlier = self.recent.iter().rev().take(count.saturating_sub(here.len())).rev();
        let copy = |raw: &Raw| Raw { bytes: raw.bytes.clone(), ..*raw };
        let lines: Vec<Raw> = earlier.map(copy).chain(here).collect();
        lines.into_iter().for_each(|raw| self.take(raw));
    }

    /// Up to `count` lines, or starts of lines, before `end`, which lies in the line of this number.
    fn lines_before(
        &self,
        block: &[u8],
        mut end: usize,
        mut number: u64,
        count: usize,
    ) -> Vec<Raw> {
        let mut lines = Vec::new();
        for _ in 0..=count {
            let line_feed = memchr::memrchr(b'\n', &block[..end]);
            let start = line_feed.map_or(0, |at| at + 1);
            // Of a very long line, the end is what leads up to the next.
            let start = start.max(end.saturating_sub(LONGEST_LINE));
            if start < end {
                lines.push(self.raw(block, start..end, number));
            }
            let Some(at) = line_feed else { break };
            (end, number) = (at, number - 1);
        }
        lines.reverse();
        lines
    }

    fn raw(&self, block: &[u8], range: std::ops::Range<usize>, number: u64) -> Raw {
        let position = self.position + range.start as u64;
        Raw {
            number,
            position,
            bytes: block[range.start..range.end.min(range.start + LONGEST_LINE)].to_vec(),
        }
    }

    fn take(&mut self, raw: Raw) {
        if raw.position < self.taken || raw.bytes.is_empty() {
            return;
        }
        self.taken = raw.position + raw.bytes.len() as u64;
        if self.size >= MOST_BYTES {
            self.is_full = true;
            return;
        }
        self.size += raw.bytes.len() + LINE_OVERHEAD;
        self.lines.push(raw);
    }

    pub fn length(&self) -> u64 {
        self.line_feeds + u64::from(self.ends_inside_line)
    }

    /// How many lines matched each pattern.
    pub fn totals(&self) -> BTreeMap<usize, u64> {
        self.repeats.iter().map(|(pattern, repeats)| (*pattern, repeats.count)).collect()
    }

    /// In the file's order, and with no byte twice.
    pub fn into_lines(self) -> Vec<Raw> {
        let mut lines = self.lines;
        lines
            .extend(self.repeats.into_values().flat_map(|repeats| repeats.last).chain(self.recent));
        lines.sort_unstable_by_key(|raw| (raw.position, raw.bytes.len()));
        let mut end = 0;
        lines.retain_mut(|raw| {
            let seen = usize::try_from(end.max(raw.position) - raw.position).unwrap_or(usize::MAX);
            end = end.max(raw.position + raw.bytes.len() as u64);
            raw.bytes.drain(..seen.min(raw.bytes.len()));
            !raw.bytes.is_empty()
        });
        lines
    }
}
