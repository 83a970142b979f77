//! 64-bit little-endian POWER: the ELFv2 ABI, and Linux's signal frame.

use super::{link_register, siginfo};
use crate::evidence::FoundBy;
use crate::unwind::registers::Registers;
use crate::unwind::rule::Rule;
use crate::unwind::step::{self, Call, Caller, Caught, Cpu, End, Futex, Step};
use crate::unwind::view::View;

pub struct Ppc64;

const SP: u16 = 1;
const LR_COLUMN: u16 = 65;
const LR: u16 = 32;
/// `orig_r3`, kept only during a system call: r3 itself already holds the result.
const FIRST_ARGUMENT: u16 = 33;
/// r1, r2, and r13 to r31.
const PRESERVED: u64 = 0xffff_e006;

// Places in `pt_regs`.
const KERNEL_PC: usize = 32;
const KERNEL_FIRST_ARGUMENT: usize = 34;
const KERNEL_LR: usize = 36;
const KERNEL_TRAP: usize = 40;
/// The vectors of `sc` and `scv`.
const SYSCALL_TRAPS: [u64; 2] = [0xc00, 0x3000];
const FUTEX: u64 = 221;

/// A function saves its return address here in its caller's frame.
const SAVED_LR_AT: u64 = 16;

/// `addi r1, r1, 128; li r0, 172; sc`, which is `rt_sigreturn`.
const TRAMPOLINE: [u32; 3] = [0x3821_0080, 0x3800_00ac, 0x4400_0002];
// Offsets from the trampoline's stack pointer.
const CONTEXT_AT: u64 = 128;
const REGISTERS_POINTER_AT: u64 = 352;
/// Pointers to the `siginfo_t` and to the context lie in this range, by kernel version and options.
const POINTERS_WITHIN: std::ops::Range<u64> = 1824..3648;

const SAVE_LR: u32 = 0xf801_0010;
const RETURN: u32 = 0x4e80_0020;
const PROLOGUE_INSTRUCTIONS: u64 = 64;
const EPILOGUE_INSTRUCTIONS: i64 = 24;

impl Cpu for Ppc64 {
    fn stack_pointer(&self) -> u16 {
        SP
    }

    fn preserved(&self) -> u64 {
        PRESERVED
    }

    fn registers(&self, kernel: &[u64]) -> Option<Registers> {
        let general = kernel.iter().copied().take(KERNEL_PC);
        let in_syscall = SYSCALL_TRAPS.contains(&(kernel.get(KERNEL_TRAP)? & 0xfff0));
        let first_argument = kernel.get(KERNEL_FIRST_ARGUMENT).copied().filter(|_| in_syscall);
        let registers = Registers::stopped_at(*kernel.get(KERNEL_PC)?, general);
        Some(
            registers.with(LR, kernel.get(KERNEL_LR).copied()).with(FIRST_ARGUMENT, first_argument),
        )
    }

    fn slot(&self, number: u16) -> Option<u16> {
        if number == LR_COLUMN { Some(LR) } else { (number < 32).then_some(number) }
    }

    fn is_trampoline(&self, view: &View, pc: u64) -> bool {
        [0, 1, 2].map(|index| view.instruction(pc, index)) == TRAMPOLINE.map(Some)
    }

    fn interrupted(&self, view: &View, frame: &Registers) -> Option<(Registers, Caught)> {
        let sp = frame.get(SP)?;
        let saved = view.word(sp, REGISTERS_POINTER_AT)?;
        saved.checked_sub(sp).filter(|offset| *offset < POINTERS_WITHIN.start)?;
        let registers = self.registers(&view.words::<{ KERNEL_TRAP + 1 }>(saved, 0)?)?;
        let info = POINTERS_WITHIN.step_by(8).find_map(|at| {
            let pointers = [sp.wrapping_add(at + 16), sp.wrapping_add(CONTEXT_AT)];
            (view.words(sp, at)? == pointers).then(|| siginfo::read(view, pointers[0]))?
        });
        Some((registers, info.unwrap_or_default()))
    }

    /// Hand-written code may save the link register without saying so; the back chain still holds.
    fn step(&self, view: &View, frame: &Registers, rule: &Rule) -> Step {
        match step::follow(self, view, frame, rule) {
            Err(End::NoInformation) => self.step_without_rule(view, frame),
            step => step,
        }
    }

    fn step_without_rule(&self, view: &View, frame: &Registers) -> Step {
        let sp = frame.get(SP).ok_or(End::NoInformation)?;
        let back = view.word(sp, 0);
        let chained = back.and_then(|back| view.word(back, SAVED_LR_AT));
        if let Some(link) = frame.get(LR).filter(|_| frame.exact) {
            let trust = || link_register::trust(self, view, frame.pc, link, chained);
            let from_link = |found_by, sp| {
                Ok(Caller { registers: frame.returning_to(link, PRESERVED).with(SP, sp), found_by })
            };
            match progress(view, frame.pc) {
                Some(Progress { has_frame: true, saved_link: true }) => {}
                Some(Progress { has_frame: true, .. }) => {
                    return from_link(FoundBy::LinkRegister, back);
                }
                Some(Progress { saved_link: true, .. }) => {
                    let pc = view.word(sp, SAVED_LR_AT).ok_or(End::Unreadable(sp))?;
                    let registers = frame.returning_to(pc, PRESERVED);
                    return Ok(Caller { registers, found_by: FoundBy::FrameChain });
                }
                _ => {
                    if let Some(found_by) = trust() {
                        return from_link(found_by, Some(sp));
                    }
                }
            }
        }
        match (back.ok_or(End::Unreadable(sp))?, chained) {
            (0, _) => Err(End::Outermost),
            (back, None) => Err(End::Unreadable(back)),
            // The thread's first frame has a null back chain, and no return address in it.
            (back, Some(pc)) if view.word(back, 0) == Some(0) && !view.is_code(pc) => {
                Err(End::Outermost)
            }
            (back, Some(pc)) => {
                let registers = frame.returning_to(pc, 0).with(SP, Some(back));
                Ok(Caller { registers, found_by: FoundBy::FrameChain })
            }
        }
    }

    fn call_before(&self, view: &View, return_address: u64) -> Option<Call> {
        let word = view.instruction(return_address, -1).filter(|word| word & 1 == 1)?;
        match word >> 26 {
            18 => {
                let distance = i64::from((word << 6) as i32 >> 6 & !3);
                Some(Call::To(return_address.wrapping_add_signed(distance - 4)))
            }
            19 => Some(Call::Indirect),
            _ => None,
        }
    }

    fn futex(&self, frame: &Registers) -> Option<Futex> {
        let address = frame.get(FIRST_ARGUMENT)?;
        let (operation, expected) = (frame.get(4)?, frame.get(5)?);
        (frame.get(0)? == FUTEX).then_some(Futex { address, operation, expected })
    }
}

/// How much of its prologue a stopped function has run, and not yet undone.
struct Progress {
    has_frame: bool,
    saved_link: bool,
}

fn progress(view: &View, pc: u64) -> Option<Progress> {
    let start = view.program.function(pc)?.start;
    let count = (pc.checked_sub(start)? / 4).min(PROLOGUE_INSTRUCTIONS) as i64;
    let prologue: Vec<u32> =
        (0..count).map(|index| view.instruction(start, index)).collect::<Option<_>>()?;
    // `stdu r1, -N(r1)` or `stdux r1, r1, rN`.
    let pushes =
        |word: &u32| word & 0xffff_0003 == 0xf821_0001 || word & 0xffff_07ff == 0x7c21_016a;
    let pops = |word: u32| word & 0xffff_8000 == 0x3821_0000;
    let is_branch = |word: &u32| matches!(word >> 26, 16 | 18 | 19);
    let before = (1..EPILOGUE_INSTRUCTIONS).map_while(|back| view.instruction(pc, -back));
    let popped = view.instruction(pc, 0) == Some(RETURN)
        || before.take(count as usize).take_while(|word| !is_branch(word)).any(pops);
    Some(Progress {
        has_frame: prologue.iter().any(pushes) && !popped,
        saved_link: prologue.contains(&SAVE_LR),
    })
}

#[cfg(test)]
mod tests {
    use goblin::elf::header::EM_PPC64;

    use crate::evidence::FoundBy::{Cfi, FrameChain, LinkRegister, Registers, SignalFrame};
    use crate::unwind::tests::*;

    /// `CALLER`'s frame.
    const FRAME: u64 = SP + 0x2000;

    /// `LEAF` begins `mflr r0; std r0, 16(r1); stdu r1, -32(r1)`.
    fn toy() -> Toy {
        let mut toy = Toy::new(EM_PPC64);
        toy.put(LEAF, 4, &[0x7c08_02a6, 0xf801_0010, 0xf821_ffe1]);
        toy.put(FRAME - 32, 8, &[FRAME]).put(FRAME, 8, &[FRAME + 64, 0, CALLER + 4]);
        toy.put(FRAME + 64, 8, &[0, 0, START + 4]);
        toy
    }

    #[test]
    fn the_caller_is_found_at_each_step_of_a_prologue() {
        let steps =
            [(4, FRAME, LinkRegister), (8, FRAME, FrameChain), (12, FRAME - 32, FrameChain)];
        for (done, sp, how) in steps {
            let stack = toy().walk(&[(1, sp), (32, LEAF + done), (36, CALLER + 4)]);
            let frames = [(LEAF + done, Registers), (CALLER + 4, how), (START + 4, FrameChain)];
            assert_eq!(whole(&stack), frames);
        }
    }

    #[test]
    fn a_rule_that_omits_the_link_register_falls_back_on_the_chain_in_a_caller() {
        let mut toy = toy();
        toy.cfi(LEAF, (1, 0), 65, vec![]).cfi(CALLER, (1, 64), 65, vec![]);
        let stack = toy.walk(&[(1, FRAME), (32, LEAF), (36, CALLER + 4)]);
        assert_eq!(whole(&stack)[1..], [(CALLER + 4, Cfi), (START + 4, FrameChain)]);
    }

    #[test]
    fn a_signal_frame_restores_both_the_pc_and_the_link_register() {
        let mut toy = toy();
        toy.put(TRAMPOLINE + 4, 4, &[0x3821_0080, 0x3800_00ac, 0x4400_0002]);
        // The pointer to the registers, r0 and r1; nip; link; the `siginfo_t` after two pointers.
        toy.put(SP + 352, 8, &[SP + 360, 0, FRAME]).put(SP + 616, 8, &[LEAF]).put(
            SP + 648,
            8,
            &[CALLER + 4],
        );
        toy.put(SP + 1872, 8, &[SP + 1888, SP + 128]).put(SP + 1888, 4, &[11, 0, 1, 0, 0x18]);
        let stack = toy.walk(&[(1, SP), (32, HANDLER), (36, TRAMPOLINE + 4)]);
        assert_eq!(whole(&stack)[2..4], [(LEAF, SignalFrame), (CALLER + 4, LinkRegister)]);
        let caught = stack.frames[2].caught.as_ref().unwrap();
        assert_eq!((caught.number, caught.address), (Some(11), Some(0x18)));
    }
}
