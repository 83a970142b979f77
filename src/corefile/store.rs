//! The bytes of a core by offset, whether it is compressed or not.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::streamed::Streamed;
use crate::input::Input;

pub enum Store<'a> {
    Plain(&'a File),
    Streamed(Box<Streamed<'a>>),
}

impl<'a> Store<'a> {
    pub fn new(input: &'a Input) -> Self {
        match input.compression {
            Some(_) => Store::Streamed(Box::new(Streamed::new(input))),
            None => Store::Plain(&input.file),
        }
    }

    /// Fills as much of `buffer` as the core has, and returns the count.
    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> usize {
        let file = match self {
            Store::Plain(file) => file,
            Store::Streamed(streamed) => return streamed.read(offset, buffer),
        };
        let mut done = 0;
        while let Some(rest) = buffer.get_mut(done..).filter(|rest| !rest.is_empty())
            && let Ok(count @ 1..) = file.read_at(rest, offset.saturating_add(done as u64))
        {
            done += count;
        }
        done
    }

    pub fn bytes(&self, offset: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let count = self.read(offset, &mut bytes);
        bytes.truncate(count);
        bytes
    }

    /// Announces ranges that will be read, so that a compressed core can gather them in one pass.
    pub fn expect(&self, ranges: impl FnOnce() -> Vec<Range<u64>>) {
        if let Store::Streamed(streamed) = self {
            streamed.gather(ranges());
        }
    }

    /// How many of its first `wanted` bytes the core has.
    pub fn length_within(&self, wanted: u64) -> u64 {
        match self {
            Store::Plain(file) => file.metadata().map_or(0, |file| file.len()).min(wanted),
            Store::Streamed(streamed) => streamed.length_within(wanted),
        }
    }

    /// Whether a limit on decompression kept part of the core from being read.
    pub fn met_limit(&self) -> bool {
        matches!(self, Store::Streamed(streamed) if streamed.met_limit())
    }
}
