//! Decodes the one instruction at which a thread faulted.

mod aarch64;
mod decoded;
mod ppc64;
mod sparc64;
mod x86_64;

pub use decoded::{Action, Instruction};
use goblin::elf::header;

use super::space::Space;
use crate::target::Memory;
use crate::unwind::{Code, Program, Registers};

pub fn at(space: &Space, registers: &Registers) -> Option<Instruction> {
    let (machine, pc) = (space.target.machine, registers.pc);
    if space.code(pc) == Code::None {
        return Some(Instruction::default().accessing(Action::Fetch, Some(pc)));
    }
    let word = || machine.number_at(&space.bytes(pc, 4), 0, 4).map(|word| word as u32);
    match machine.number {
        header::EM_X86_64 => {
            x86_64::decode(&space.bytes(pc, x86_64::LONGEST), registers, |at| space.pointer(at))
        }
        header::EM_AARCH64 => aarch64::decode(word()?, registers),
        header::EM_PPC64 => ppc64::decode(word()?, registers),
        header::EM_SPARCV9 => sparc64::decode(word()?, registers),
        _ => None,
    }
}
