//! Cuts a stream into blocks of whole lines, which can be searched side by side.

use std::io::{self, Read};

/// Small enough to stay in a core's cache between the passes over it.
pub const BLOCK_BYTES: usize = 256 << 10;

/// A buffer that is used again and again.
#[derive(Default)]
pub struct Block {
    buffer: Vec<u8>,
    length: usize,
}

impl Block {
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.length]
    }

    /// Replaces the content by a shorter one that `shorten` leaves at its start.
    pub fn shorten(&mut self, shorten: impl FnOnce(&mut [u8]) -> usize) {
        self.length = shorten(&mut self.buffer[..self.length]).min(self.length);
    }
}

pub enum End {
    Whole,
    Failed(io::Error),
    TooLong,
}

pub struct Blocks<R> {
    stream: R,
    /// How many more bytes may be read.
    allowance: u64,
    /// The start of a line that the last block had no room for.
    carried: Vec<u8>,
    pub end: Option<End>,
}

impl<R: Read> Blocks<R> {
    pub fn new(stream: R, most_bytes: u64) -> Self {
        Blocks { stream, allowance: most_bytes, carried: Vec::new(), end: None }
    }

    /// Leaves the block empty after the end. A line longer than a block is cut, between words if possible.
    pub fn fill(&mut self, block: &mut Block) {
        block.length = 0;
        if self.end.is_some() {
            return;
        }
        block.buffer.resize(BLOCK_BYTES, 0);
        block.length = self.carried.len();
        block.buffer[..block.length].copy_from_slice(&self.carried);
        self.carried.clear();
        while block.length < BLOCK_BYTES && self.end.is_none() {
            match self.stream.read(&mut block.buffer[block.length..]) {
                Ok(0) => self.end = Some(End::Whole),
                Ok(count) if count as u64 > self.allowance => self.end = Some(End::TooLong),
                Ok(count) => {
                    block.length += count;
                    self.allowance -= count as u64;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => self.end = Some(End::Failed(error)),
            }
        }
        if self.end.is_none() {
            let cut = [b'\n', b'\r', b' ']
                .into_iter()
                .find_map(|byte| memchr::memrchr(byte, block.bytes()));
            block.length = cut.map_or(BLOCK_BYTES, |at| at + 1);
            self.carried.extend_from_slice(&block.buffer[block.length..]);
        }
    }
}
