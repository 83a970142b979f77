//! Works out `rbp` for an x86-64 thread that was left asleep, where only the pc and `rsp` are known.
//!
//! Unoptimised code finds its frame through `rbp`, and libc's system calls do not save it.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic, OpKind, Register};

use crate::elf::Machine;
use crate::unwind::{Depth, Program, Walker, cpu};

/// Its place among the kernel's registers.
const RBP_AT: usize = 4;
const PROLOGUE_BYTES: usize = 96;
const DEPTH: Depth =
    Depth { walked: 4096, guesses: 1, innermost: 0, outermost: 1, all_registers: true };

/// Changes `registers` only if the stack can then be walked to its end.
pub fn recover_frame_pointer(program: &dyn Program, machine: Machine, registers: &mut Vec<u64>) {
    if machine.number == goblin::elf::header::EM_X86_64
        && let Some(better) = with_frame_pointer(program, machine, registers)
    {
        *registers = better;
    }
}

fn with_frame_pointer(program: &dyn Program, machine: Machine, known: &[u64]) -> Option<Vec<u64>> {
    let cpu = cpu::of(machine)?;
    let mut walker = Walker::new(cpu, program, machine);
    let short = walker.walk(cpu.registers(known)?, DEPTH);
    let last = short.frames.last().filter(|_| short.stopped_early.is_some())?;
    let prologue = program.bytes(program.function(last.site)?.start, PROLOGUE_BYTES);
    let sp = last.registers.as_ref()?.get(cpu.stack_pointer())?;
    let mut registers = known.to_vec();
    *registers.get_mut(RBP_AT)? = sp.checked_add(frame_bytes(&prologue)?)?;
    walker.walk(cpu.registers(&registers)?, DEPTH).stopped_early.is_none().then_some(registers)
}

/// How far a prologue moves `rsp` after `mov rbp, rsp`.
fn frame_bytes(prologue: &[u8]) -> Option<u64> {
    let mut bytes: Option<u64> = None;
    let instructions = Decoder::new(64, prologue, DecoderOptions::NONE).into_iter();
    for one in instructions.take_while(|one| one.flow_control() == FlowControl::Next) {
        let is_constant = one.op1_kind() != OpKind::Register;
        let moved = match (one.mnemonic(), one.op0_register()) {
            (Mnemonic::Mov, Register::RBP) if one.op1_register() == Register::RSP => {
                bytes = Some(0);
                0
            }
            (Mnemonic::Push, _) => 8,
            (Mnemonic::Sub, Register::RSP) if is_constant => one.try_immediate(1).ok()?,
            (Mnemonic::Add, Register::RSP) if is_constant => {
                one.try_immediate(1).ok()?.wrapping_neg()
            }
            (_, Register::RSP) => return None,
            _ => 0,
        };
        bytes = bytes.map(|bytes| bytes.wrapping_add(moved));
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::frame_bytes;

    #[test]
    fn pushes_and_locals_count_and_an_aligned_frame_is_not_guessed() {
        // push rbp; mov rbp, rsp; push rbx
        let start = [0x55, 0x48, 0x89, 0xe5, 0x53];
        let (sub_40, align_32) = ([0x48, 0x83, 0xec, 0x28], [0x48, 0x83, 0xe4, 0xe0]);
        assert_eq!(frame_bytes(&[&start[..], &sub_40].concat()), Some(48));
        assert_eq!(frame_bytes(&[&start[..], &align_32].concat()), None);
    }
}
