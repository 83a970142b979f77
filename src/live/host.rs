//! The CPU that hpcdiag itself runs on.

use goblin::elf::header;

use crate::elf::Machine;
use crate::target::{Mapping, Memory};

/// This CPU's ELF number, its count of registers, and which of them are the pc and the stack pointer.
const HOST: (u16, usize, usize, usize) = if cfg!(target_arch = "x86_64") {
    (header::EM_X86_64, 27, 16, 19)
} else if cfg!(target_arch = "aarch64") {
    (header::EM_AARCH64, 34, 32, 31)
} else if cfg!(target_arch = "powerpc64") {
    (header::EM_PPC64, 48, 32, 1)
} else {
    (header::EM_NONE, 2, 0, 1)
};

/// In the kernel's order, with zeros for all others.
pub fn registers(pc: u64, sp: u64) -> Vec<u64> {
    let (_, count, pc_at, sp_at) = HOST;
    let mut registers = vec![0; count];
    (registers[pc_at], registers[sp_at]) = (pc, sp);
    registers
}

pub fn machine() -> Machine {
    Machine {
        number: HOST.0,
        big_endian: cfg!(target_endian = "big"),
        word_bytes: size_of::<usize>(),
    }
}

/// A 64-bit kernel also runs 32-bit programs.
pub fn machine_of(mappings: &[Mapping], memory: &dyn Memory) -> Machine {
    let first = mappings.iter().find(|mapping| mapping.file.is_some());
    let bytes = first.map(|first| memory.bytes(first.start, header::header64::SIZEOF_EHDR));
    let parsed = bytes.and_then(|bytes| goblin::elf::Elf::parse_header(&bytes).ok());
    parsed.map_or_else(machine, |header| Machine::of(&header))
}
