//! Works out `rbp` for an x86-64 thread that was left asleep, where only the pc and `rsp` are known.
//!
//! Unoptimised code finds its frame through `rbp`, and libc's system calls do not save it.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic, OpKind, Register};

use super::space::Space;
use crate::target::Memory;
use crate::unwind::{Program, Stack, cpu};

/// Its place among the kernel's registers.
const RBP_AT: usize = 4;
const PROLOGUE_BYTES: usize = 96;

/// The `known` registers with the `rbp` of the frame at which their walk, `short`, stopped.
pub fn recover(space: &Space, known: &[u64], short: &Stack) -> Option<Vec<u64>> {
    let machine = space.target.machine;
    let cpu = cpu::of(machine).filter(|_| machine.number == goblin::elf::header::EM_X86_64)?;
    let last = short.frames.last()?;
    let prologue = space.bytes(space.function(last.site)?.start, PROLOGUE_BYTES);
    let sp = last.registers.as_ref()?.get(cpu.stack_pointer())?;
    let mut registers = known.to_vec();
    *registers.get_mut(RBP_AT)? = sp.checked_add(frame_bytes(&prologue)?)?;
    Some(registers)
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
