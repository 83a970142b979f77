//! Reads the environment that the process started with, from the top of its stack.

use crate::elf::Machine;
use crate::target::{Auxv, Memory, auxv};

const MOST_VARIABLES: usize = 8192;
const MOST_ARGUMENTS: u64 = 0xffff;
const LONGEST_VARIABLE: usize = 4096;
/// Linux allows a quarter of the stack limit, which is usually this.
const MOST_BYTES: u64 = 2 << 20;
/// The kernel's copy of the auxiliary vector lies just below the data that it points to.
const AUXV_WITHIN_BYTES: u64 = 2048;

/// `NAME=value` entries, each ended by a zero byte. `array` is where their addresses are, if known.
pub fn read(memory: &dyn Memory, machine: Machine, auxv: &Auxv, array: Option<u64>) -> Vec<u8> {
    let pointers: Vec<u64> = match array {
        Some(array) => machine
            .words(&memory.bytes(array, MOST_VARIABLES * machine.word_bytes))
            .take_while(|pointer| *pointer != 0)
            .collect(),
        None => before_auxv(memory, machine, auxv).unwrap_or_default(),
    };
    // The strings lie together, apart from any that `setenv` has replaced.
    let Some(&last) = pointers.iter().max() else { return Vec::new() };
    let near = pointers.iter().filter(|pointer| last - *pointer < MOST_BYTES);
    let first = *near.min().unwrap_or(&last);
    let together = memory.bytes(first, (last - first) as usize + LONGEST_VARIABLE);
    let mut environment = Vec::new();
    for pointer in pointers {
        let apart;
        let bytes = match pointer.checked_sub(first) {
            Some(at) => together.get(at as usize..).unwrap_or_default(),
            None => {
                apart = memory.bytes(pointer, LONGEST_VARIABLE);
                &apart
            }
        };
        let bytes = bytes.get(..LONGEST_VARIABLE).unwrap_or(bytes);
        environment
            .extend(memchr::memchr(0, bytes).and_then(|end| bytes.get(..=end)).unwrap_or_default());
    }
    environment
}

/// Linux lays out the arguments' addresses, the variables' and the auxiliary vector, with a zero between them.
fn before_auxv(memory: &dyn Memory, machine: Machine, auxv: &Auxv) -> Option<Vec<u64>> {
    let word = machine.word_bytes as u64;
    let above = auxv.get(auxv::RANDOM).or(auxv.get(auxv::PLATFORM))? & !(word - 1);
    let start = above.checked_sub(AUXV_WITHIN_BYTES)?;
    let words: Vec<u64> = machine.words(&memory.bytes(start, AUXV_WITHIN_BYTES as usize)).collect();
    // The loader may rewrite values there, but not keys.
    let keys = || auxv.0.iter().map(|entry| &entry.0);
    let is_auxv = |at: &usize| words[*at..].iter().step_by(2).take(auxv.0.len()).eq(keys());
    let end = start + word * (0..words.len()).rfind(is_auxv)? as u64;

    // Read downwards in pages, since the stack may begin anywhere below.
    let mut pointers = Vec::new();
    let mut top = end;
    while pointers.len() < MOST_VARIABLES {
        let page = top.checked_sub(1)? & !(LONGEST_VARIABLE as u64 - 1);
        let bytes = memory.bytes(page, (top - page) as usize);
        let words: Vec<u64> = machine.words(&bytes).collect();
        for word in words.iter().rev() {
            match word {
                // `unsetenv` leaves further zeros at the array's end.
                0 if pointers.is_empty() => {}
                // The count of arguments: there were no variables, and these are not any.
                1..=MOST_ARGUMENTS => return None,
                0 => return Some(pointers.into_iter().rev().collect()),
                _ => pointers.push(*word),
            }
        }
        top = Some(page).filter(|_| !words.is_empty() && end - page < MOST_BYTES)?;
    }
    Some(pointers)
}
