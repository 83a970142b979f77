//! Copies whatever a reader will want of a stopped process's heap, by letting it read once.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::memory::LiveMemory;
use crate::target::Memory;

/// After this the process goes on, and the rest is read as it is then.
const LONGEST_REHEARSAL: Duration = Duration::from_millis(500);
const PAGE_BYTES: u64 = 4096;

pub type Rehearsal = Box<dyn FnOnce(&dyn Memory) + Send>;

struct Copying<'a> {
    memory: Mutex<&'a mut LiveMemory>,
    deadline: Instant,
}

pub fn copy(rehearsal: Rehearsal, memory: &mut LiveMemory) {
    rehearsal(&Copying { memory: memory.into(), deadline: Instant::now() + LONGEST_REHEARSAL });
}

impl Memory for Copying<'_> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        if Instant::now() > self.deadline {
            return 0;
        }
        let mut memory = self.memory.lock().unwrap_or_else(PoisonError::into_inner);
        let before = address % PAGE_BYTES;
        let length = (before + buffer.len() as u64).next_multiple_of(PAGE_BYTES);
        memory.freeze(address - before, length as usize);
        memory.read(address, buffer)
    }
}
