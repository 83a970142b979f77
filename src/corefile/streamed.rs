//! Reads a compressed core at any offset without inflating it into memory or onto disk.
//!
//! The stream only runs forward. Each pass keeps the blocks that were asked for, and a block that
//! has been passed over costs another pass.

use std::io::Read;
use std::iter::once;
use std::ops::Range;

use foldhash::HashMap;
use memchr::memmem::Finder;

use crate::input::{Compression, Input};
use crate::target::fill;

const BLOCK_BYTES: usize = 4096;
const BLOCK: u64 = BLOCK_BYTES as u64;
const CHUNK_BYTES: usize = 128 << 10;
/// What is kept around a read that nobody announced.
const READ_AROUND: u64 = 512 << 10;
const MOST_KEPT_BYTES: usize = 192 << 20;
/// Sifting leaves the rest for the reads that it did not foresee.
const MOST_SIFTED_BYTES: usize = MOST_KEPT_BYTES - (8 << 20);
/// What a block of zeros costs in the table.
const ENTRY_BYTES: usize = 48;

/// A core is followed this far, which takes a few seconds if it is a decompression bomb, and beyond
/// that while it stays within a believable ratio.
const FAST_FORMAT_BYTES: u64 = 16 << 30;
const SLOW_FORMAT_BYTES: u64 = 1 << 30;
const LARGEST_RATIO: u64 = 2000;
/// Passes after the first may add up to this many times the core, plus the slack.
const MOST_REPEATS: u64 = 2;
const REPEAT_SLACK_BYTES: u64 = 512 << 20;

pub struct Streamed<'a> {
    input: &'a Input,
    stream: Option<Box<dyn Read + Send + 'a>>,
    /// Of the stream; a multiple of the block size, except at its end.
    position: u64,
    furthest: u64,
    end: Option<u64>,
    repeated: u64,
    /// By number; `None` is a block of zeros.
    blocks: HashMap<u64, Option<Box<[u8]>>>,
    kept_bytes: usize,
    /// A limit on decompression kept part of the core from being read.
    pub met_limit: bool,
}

impl<'a> Streamed<'a> {
    pub fn new(input: &'a Input) -> Self {
        Streamed {
            input,
            stream: input.stream().ok(),
            position: 0,
            furthest: 0,
            end: None,
            repeated: 0,
            blocks: HashMap::default(),
            kept_bytes: 0,
            met_limit: false,
        }
    }

    pub fn read(&mut self, offset: u64, buffer: &mut [u8]) -> usize {
        fill(offset, buffer, |at, rest| {
            if !self.blocks.contains_key(&(at / BLOCK)) && self.end.is_none_or(|end| at < end) {
                let start = if at < self.position { at.saturating_sub(READ_AROUND) } else { at };
                self.gather(once(start..at.saturating_add(READ_AROUND)));
            }
            let block = self.blocks.get(&(at / BLOCK))?.as_deref().unwrap_or(&[0; BLOCK_BYTES]);
            block.get((at % BLOCK) as usize..)?.read(rest).ok()
        })
    }

    pub fn length_within(&mut self, wanted: u64) -> u64 {
        if self.furthest < wanted {
            self.gather(once(wanted - 1..wanted));
        }
        self.furthest.min(wanted)
    }

    pub fn gather(&mut self, ranges: impl Iterator<Item = Range<u64>>) {
        let end = self.end.unwrap_or(u64::MAX);
        let numbers =
            ranges.flat_map(|range| range.start / BLOCK..range.end.min(end).div_ceil(BLOCK));
        let mut wanted: Vec<u64> =
            numbers.filter(|number| !self.blocks.contains_key(number)).collect();
        wanted.sort_unstable();
        wanted.dedup();
        let Some(first) = wanted.first().map(|number| number * BLOCK) else { return };
        if !self.may_read_from(first) {
            self.met_limit = true;
            return;
        }
        if first < self.position {
            (self.stream, self.position) = (self.input.stream().ok(), 0);
        }
        let mut chunk = vec![0; CHUNK_BYTES];
        let mut wanted = wanted.into_iter().peekable();
        while wanted.peek().is_some() && self.stream.is_some() {
            let first = self.position / BLOCK;
            let count = self.advance(&mut chunk);
            for (number, block) in (first..).zip(chunk[..count].chunks(BLOCK_BYTES)) {
                // The rest of the last chunk is kept too, since the next read may continue there.
                if wanted.next_if_eq(&number).is_some() || wanted.peek().is_none() {
                    self.keep(number, block);
                }
            }
        }
    }

    /// Makes a pass that keeps each block with one of these words, and the block after it.
    pub fn sift(&mut self, marks: &[u64]) {
        if !self.may_read_from(0) {
            return;
        }
        (self.stream, self.position) = (self.input.stream().ok(), 0);
        let finders =
            Vec::from_iter(marks.iter().map(|it| Finder::new(&it.to_ne_bytes()).into_owned()));
        let mut chunk = vec![0; CHUNK_BYTES];
        let mut follows_a_mark = false;
        while self.stream.is_some() && self.kept_bytes < MOST_SIFTED_BYTES {
            let first = self.position / BLOCK;
            let count = self.advance(&mut chunk);
            for (number, block) in (first..).zip(chunk[..count].chunks(BLOCK_BYTES)) {
                let has_a_mark = finders.iter().any(|finder| finder.find(block).is_some());
                if (has_a_mark || follows_a_mark) && !self.blocks.contains_key(&number) {
                    self.keep(number, block);
                }
                follows_a_mark = has_a_mark;
            }
        }
    }

    fn may_read_from(&self, offset: u64) -> bool {
        let allowed = MOST_REPEATS.saturating_mul(self.furthest).saturating_add(REPEAT_SLACK_BYTES);
        self.kept_bytes < MOST_KEPT_BYTES
            && (offset >= self.position || self.repeated.saturating_add(offset) <= allowed)
    }

    /// Fills `chunk`, unless the stream ends. A damaged stream ends where the damage begins.
    fn advance(&mut self, chunk: &mut [u8]) -> usize {
        let count = fill(0, chunk, |_, rest| self.stream.as_mut()?.read(rest).ok());
        if count < chunk.len() {
            self.stream = None;
        }
        self.position += count as u64;
        self.repeated += if self.position <= self.furthest { count as u64 } else { 0 };
        self.furthest = self.furthest.max(self.position);
        if self.position > self.most_bytes() {
            (self.stream, self.met_limit) = (None, true);
        }
        if self.stream.is_none() {
            self.end = Some(self.position);
        }
        count
    }

    fn most_bytes(&self) -> u64 {
        let is_fast = matches!(self.input.compression, Some(Compression::Zstd | Compression::Lz4));
        let least = if is_fast { FAST_FORMAT_BYTES } else { SLOW_FORMAT_BYTES };
        least.max(LARGEST_RATIO.saturating_mul(self.input.length))
    }

    fn keep(&mut self, number: u64, block: &[u8]) {
        let kept = (block != [0; BLOCK_BYTES]).then(|| Box::<[u8]>::from(block));
        self.kept_bytes += kept.as_ref().map_or(ENTRY_BYTES, |block| block.len());
        self.blocks.insert(number, kept);
    }
}
