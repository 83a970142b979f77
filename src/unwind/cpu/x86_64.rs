//! x86-64: the System V ABI, and Linux's signal frame.

use super::siginfo;
use crate::evidence::FoundBy;
use crate::unwind::program::Code;
use crate::unwind::registers::Registers;
use crate::unwind::step::{Call, Caller, Caught, Cpu, End, Futex, Step, Trap};
use crate::unwind::view::View;

pub struct X86_64;

const RDX: u16 = 1;
const RSI: u16 = 4;
const RDI: u16 = 5;
const RBP: u16 = 6;
const RSP: u16 = 7;
const RIP: u16 = 16;
/// Not a DWARF register: `orig_rax`, the system call in progress.
const SYSCALL: u16 = 32;
/// rbx, rbp and r12 to r15.
const PRESERVED: u64 = 0xf048;

/// Where `user_regs_struct` has each register, in DWARF's order.
const IN_KERNEL: [usize; 17] = [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16];
const KERNEL_SYSCALL: usize = 15;
const FUTEX: u64 = 202;

/// `mov $15, %rax; syscall`, which is `rt_sigreturn`.
const TRAMPOLINE: [u8; 9] = [0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];
/// Where `sigcontext` has each register, in DWARF's order.
const IN_CONTEXT: [usize; 17] = [13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16];
// Offsets in the `ucontext_t` at the trampoline's stack pointer.
const LINK_AT: u64 = 8;
const CONTEXT_AT: u64 = 40;
const FLAGS_AT: u64 = 176;
const CODE_SEGMENT_AT: u64 = 184;
const TRAP_AT: u64 = 200;
const FAULT_ADDRESS_AT: u64 = 216;
const BLOCKED_AT: u64 = 296;
const SIGINFO_AT: u64 = 304;
const USER_CODE_SEGMENT: u64 = 0x33;
/// The CPU sets it on a fault. Without it, the trap number is left over from some earlier one.
const RESUME_FLAG: u64 = 1 << 16;
const PAGE_FAULT: u64 = 14;

const PUSH_RBP: u64 = 0x55;
const RET: u64 = 0xc3;
const ENDBR64: u64 = 0xfa1e_0ff3;
/// A prologue sets up its frame pointer within this many bytes.
const PROLOGUE_BYTES: usize = 64;
const LARGEST_FRAME: u64 = 256 << 20;

impl Cpu for X86_64 {
    fn stack_pointer(&self) -> u16 {
        RSP
    }

    fn preserved(&self) -> u64 {
        PRESERVED
    }

    fn registers(&self, kernel: &[u64]) -> Option<Registers> {
        Some(reorder(kernel, IN_KERNEL)?.with(SYSCALL, kernel.get(KERNEL_SYSCALL).copied()))
    }

    fn slot(&self, number: u16) -> Option<u16> {
        (number <= RIP).then_some(number)
    }

    fn is_trampoline(&self, view: &View, pc: u64) -> bool {
        view.program.bytes(pc, TRAMPOLINE.len()) == TRAMPOLINE
    }

    fn interrupted(&self, view: &View, frame: &Registers) -> Option<(Registers, Caught)> {
        let context = frame.get(RSP)?;
        let is_context = view.word(context, LINK_AT)? == 0
            && view.word(context, CODE_SEGMENT_AT)? & 0xffff == USER_CODE_SEGMENT;
        let registers = reorder(&view.words::<17>(context, CONTEXT_AT)?, IN_CONTEXT)?;
        let caught = caught(view, context, registers.pc).unwrap_or_default();
        let blocked_before = view.word(context, BLOCKED_AT);
        is_context.then_some((registers, Caught { blocked_before, ..caught }))
    }

    fn step_without_rule(&self, view: &View, frame: &Registers) -> Step {
        let sp = frame.get(RSP).ok_or(End::NoInformation)?;
        if frame.exact
            && let Some(slot) = self.frameless_return_slot(view, frame.pc, sp)
        {
            let registers = self.guess(view, frame, slot).ok_or(End::Unreadable(slot))?;
            return Ok(Caller { registers, found_by: FoundBy::LinkRegister });
        }
        let base = frame.get(RBP).ok_or(End::NoInformation)?;
        if base % 8 != 0 || base.wrapping_sub(sp) > LARGEST_FRAME {
            return Err(End::NoInformation);
        }
        let [saved_base, pc] = view.words(base, 0).ok_or(End::Unreadable(base))?;
        let registers = frame.returning_to(pc, 0).with(RBP, Some(saved_base));
        let registers = registers.with(RSP, base.checked_add(16));
        Ok(Caller { registers, found_by: FoundBy::FrameChain })
    }

    fn call_before(&self, view: &View, return_address: u64) -> Option<Call> {
        let byte = |back: u64| view.number(return_address.wrapping_sub(back), 1);
        if byte(5) == Some(0xe8) {
            let distance = view.int(return_address.wrapping_sub(4), 0)?;
            let target = return_address.wrapping_add_signed(distance.into());
            if view.is_code(target) {
                return Some(Call::To(target));
            }
        }
        // Opcode 0xff with 2 in its ModRM byte's middle field; the other fields give its length.
        let is_indirect = |length: u64| {
            let modrm = byte(length - 1).filter(|modrm| modrm >> 3 & 7 == 2)?;
            let index = u64::from(modrm >> 6 != 3 && modrm & 7 == 4);
            let base = if index == 1 { byte(length - 2)? & 7 } else { modrm & 7 };
            let displacement = match modrm >> 6 {
                0 if base == 5 => 4,
                1 => 1,
                2 => 4,
                _ => 0,
            };
            (byte(length)? == 0xff && length == 2 + index + displacement).then_some(Call::Indirect)
        };
        (2..=7).find_map(is_indirect)
    }

    fn guess(&self, view: &View, frame: &Registers, slot: u64) -> Option<Registers> {
        Some(frame.returning_to(view.word(slot, 0)?, PRESERVED).with(RSP, slot.checked_add(8)))
    }

    fn futex(&self, frame: &Registers) -> Option<Futex> {
        let (address, operation, expected) = (frame.get(RDI)?, frame.get(RSI)?, frame.get(RDX)?);
        (frame.get(SYSCALL)? == FUTEX).then_some(Futex { address, operation, expected })
    }
}

impl X86_64 {
    /// Where the return address is, if the stopped function has not set up a frame pointer.
    fn frameless_return_slot(&self, view: &View, pc: u64, sp: u64) -> Option<u64> {
        let program = view.program;
        let top = view.word(sp, 0);
        let is_return =
            |top| self.call_before(view, top).is_some() || self.is_trampoline(view, top);
        let on_top = top.filter(|top| view.is_code(*top) && is_return(*top)).map(|_| sp);
        if !view.is_code(pc) {
            // A call through a bad pointer, unless a return jumped here from a damaged stack.
            let unseen = top.is_some_and(|top| program.code(top) == Code::Missing);
            return (top.is_none() || unseen || on_top.is_some()).then_some(sp);
        }
        if view.number(pc, 1) == Some(RET) {
            return Some(sp);
        }
        let Some(function) = program.function(pc) else { return on_top };
        let start = function.start;
        let start = start.wrapping_add(if view.number(start, 4) == Some(ENDBR64) { 4 } else { 0 });
        let run = program.bytes(start, PROLOGUE_BYTES.min(pc.saturating_sub(start) as usize));
        let sets_base = |code: &[u8]| matches!(code, [0x48, 0x89, 0xe5] | [0x48, 0x8b, 0xec]);
        match run.len() {
            0 => Some(sp),
            1 if view.number(start, 1) == Some(PUSH_RBP) => sp.checked_add(8),
            _ if run.windows(3).any(sets_base) => None,
            _ => on_top,
        }
    }
}

fn reorder(saved: &[u64], places: [usize; 17]) -> Option<Registers> {
    let values: Option<Vec<u64>> = places.iter().map(|place| saved.get(*place).copied()).collect();
    let values = values?;
    Some(Registers::stopped_at(*values.last()?, values))
}

fn caught(view: &View, context: u64, pc: u64) -> Option<Caught> {
    let info = siginfo::read(view, context.wrapping_add(SIGINFO_AT));
    if view.word(context, FLAGS_AT)? & RESUME_FLAG == 0 {
        return info.filter(|info| info.address.is_none());
    }
    let (trap, address) = match view.word(context, TRAP_AT)? {
        PAGE_FAULT => (Trap::Access, view.word(context, FAULT_ADDRESS_AT)),
        12 | 13 => (Trap::Access, None),
        0 | 16 | 19 => (Trap::Arithmetic, Some(pc)),
        6 => (Trap::Instruction, Some(pc)),
        17 => (Trap::Alignment, None),
        _ => return None,
    };
    let agreeing = info.filter(|info| info.address == address && info.sender_pid.is_none());
    agreeing.or(Some(Caught { trap: Some(trap), address, ..Caught::default() }))
}

#[cfg(test)]
mod tests {
    use goblin::elf::header::EM_X86_64;

    use crate::evidence::FoundBy::{Cfi, FrameChain, LinkRegister, Registers, SignalFrame};
    use crate::unwind::Trap;
    use crate::unwind::rule::Saved::AtOffset;
    use crate::unwind::tests::*;

    const RBP: usize = 4;
    const RIP: usize = 16;
    const RSP: usize = 19;

    /// `CALLER` begins `push %rbp; mov %rsp, %rbp; call *%rax`, and has its frame record at `SP + 0x800`.
    fn toy() -> Toy {
        let mut toy = Toy::new(EM_X86_64);
        toy.put(CALLER, 1, &[0x55, 0x48, 0x89, 0xe5, 0xff, 0xd0]).put(
            SP + 0x800,
            8,
            &[0, START + 5],
        );
        toy
    }

    #[test]
    fn a_rule_restores_the_frame_pointer_that_the_caller_is_found_by() {
        let mut toy = toy();
        toy.cfi(LEAF, (7, 16), 16, vec![(6, AtOffset(-16)), (16, AtOffset(-8))]);
        let stack =
            toy.put(SP, 8, &[SP + 0x800, CALLER + 6]).walk(&[(RIP, LEAF), (RSP, SP), (RBP, 3)]);
        assert_eq!(whole(&stack), [(LEAF, Registers), (CALLER + 6, Cfi), (START + 5, FrameChain)]);
    }

    #[test]
    fn a_call_through_null_keeps_its_caller() {
        let stack = toy().put(SP, 8, &[CALLER + 6]).walk(&[(RSP, SP), (RBP, SP + 0x800)]);
        assert_eq!(
            whole(&stack),
            [(0, Registers), (CALLER + 6, LinkRegister), (START + 5, FrameChain)]
        );
    }

    #[test]
    fn a_signal_frame_gives_the_interrupted_pc_and_the_fault_without_a_siginfo() {
        let (mut toy, context) = (toy(), SP + 8);
        toy.put(TRAMPOLINE, 1, &[0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05]).put(
            SP,
            8,
            &[TRAMPOLINE],
        );
        // rbp; then rsp, rip, eflags, cs, err, trapno, oldmask and cr2.
        toy.put(context + 120, 8, &[SP + 0x800]);
        toy.put(context + 160, 8, &[SP + 0x7f0, CALLER + 9, 0x1_0246, 0x33, 4, 14, 0, 0x18]);
        let stack = toy.walk(&[(RIP, HANDLER), (RSP, SP)]);
        assert_eq!(whole(&stack)[2..], [(CALLER + 9, SignalFrame), (START + 5, FrameChain)]);
        let caught = stack.frames[2].caught.as_ref().unwrap();
        assert_eq!((caught.trap, caught.address), (Some(Trap::Access), Some(0x18)));
        assert_eq!(stack.frames[2].site, CALLER + 9);
    }
}
