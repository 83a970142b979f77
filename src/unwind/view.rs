//! Reads the words of a program through a few cached blocks, since a walk reads many near each other.

use std::cell::RefCell;

use super::program::{Code, Program};
use crate::elf::Machine;

/// No page is smaller, so a block is readable from its start or not at all.
const BLOCK_BYTES: usize = 4096;
const BLOCKS: usize = 4;

pub struct View<'a> {
    pub program: &'a dyn Program,
    pub machine: Machine,
    blocks: RefCell<[Block; BLOCKS]>,
}

#[derive(Default)]
struct Block {
    number: Option<u64>,
    bytes: Vec<u8>,
}

impl<'a> View<'a> {
    pub fn new(program: &'a dyn Program, machine: Machine) -> Self {
        View { program, machine, blocks: RefCell::default() }
    }

    /// The unsigned number of `size` bytes, at most 8.
    #[inline]
    pub fn number(&self, address: u64, size: usize) -> Option<u64> {
        let (number, within) = (address / BLOCK_BYTES as u64, address as usize % BLOCK_BYTES);
        let block = &mut self.blocks.borrow_mut()[number as usize % BLOCKS];
        if block.number != Some(number) {
            block.number = Some(number);
            block.bytes.resize(BLOCK_BYTES, 0);
            let count = self.program.read(address - within as u64, &mut block.bytes);
            block.bytes.truncate(count);
        }
        let cached = self.machine.number_at(&block.bytes, within, size);
        cached.or_else(|| self.machine.number_at(&self.program.bytes(address, size), 0, size))
    }

    #[inline]
    pub fn word(&self, base: u64, offset: u64) -> Option<u64> {
        self.number(base.wrapping_add(offset), 8)
    }

    pub fn int(&self, base: u64, offset: u64) -> Option<i32> {
        self.number(base.wrapping_add(offset), 4).map(|number| number as i32)
    }

    pub fn words<const COUNT: usize>(&self, base: u64, offset: u64) -> Option<[u64; COUNT]> {
        let mut words = [0; COUNT];
        for (index, word) in (0..).zip(&mut words) {
            *word = self.word(base, offset + 8 * index)?;
        }
        Some(words)
    }

    /// A fixed-width instruction, `index` places after the one at `address`.
    pub fn instruction(&self, address: u64, index: i64) -> Option<u32> {
        self.number(address.wrapping_add_signed(4 * index), 4).map(|word| word as u32)
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.program.code(address) != Code::None
    }
}
