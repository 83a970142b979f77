//! What differs between CPUs, one file each.

pub mod aarch64;
mod link_register;
pub mod ppc64;
mod siginfo;
pub mod sparc64;
pub mod x86_64;

use goblin::elf::header;

use super::step::Cpu;
use crate::elf::Machine;

/// `None` for a CPU whose stacks cannot be walked.
pub fn of(machine: Machine) -> Option<&'static dyn Cpu> {
    match (machine.number, machine.word_bytes, machine.big_endian) {
        (header::EM_X86_64, 8, false) => Some(&x86_64::X86_64),
        (header::EM_PPC64, 8, false) => Some(&ppc64::Ppc64),
        (header::EM_SPARCV9, 8, true) => Some(&sparc64::Sparc64),
        (header::EM_AARCH64, 8, false) => Some(&aarch64::Aarch64),
        _ => None,
    }
}

/// The program counter of a CPU that [`of`] does not know, from the registers in Linux's order.
pub fn program_counter(machine: Machine, kernel: &[u64]) -> Option<u64> {
    let index = match machine.number {
        header::EM_RISCV => 0,
        header::EM_S390 => 1,
        header::EM_386 => 12,
        header::EM_ARM => 15,
        header::EM_X86_64 => 16,
        header::EM_PPC | header::EM_PPC64 => 32,
        header::EM_LOONGARCH | header::EM_SPARC | header::EM_SPARC32PLUS => 33,
        _ => return None,
    };
    // The top bit of a 31-bit s390 address gives the addressing mode.
    let is_31_bit = machine.number == header::EM_S390 && machine.word_bytes == 4;
    kernel.get(index).map(|pc| if is_31_bit { pc & 0x7fff_ffff } else { *pc })
}
