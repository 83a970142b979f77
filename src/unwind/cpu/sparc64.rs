//! SPARC V9: register windows, and the signal frames of Linux and Solaris.
//!
//! Most code has no call frame information, and needs none: a function that has made a call has a
//! window. Only a stopped frame may be a leaf, which works in its caller's.

use std::collections::VecDeque;

use super::siginfo;
use crate::evidence::FoundBy;
use crate::target::Mapping;
use crate::unwind::program::Code;
use crate::unwind::registers::Registers;
use crate::unwind::rule::{Cfa, Rule, Saved};
use crate::unwind::step::{Call, Caller, Caught, Cpu, End, Futex, Recovered, Step};
use crate::unwind::view::View;

pub struct Sparc64;

const G1: u16 = 1;
const O0: u16 = 8;
const SP: u16 = 14;
const O7: u16 = 15;
const L0: u16 = 16;
const I0: u16 = 24;
const FP: u16 = 30;
const I7: u16 = 31;
/// Not a DWARF register: the next instruction, which is not `pc + 4` in a delay slot.
const NPC: u16 = 32;
const KERNEL_PC: usize = 33;
const KERNEL_NPC: usize = 34;
const FUTEX: u64 = 142;

/// Stack and frame pointers are this much below the memory that they stand for.
pub const BIAS: u64 = 2047;
/// %o7 and %i7 hold the address of the call, which a delay slot follows.
const PAST_CALL: u64 = 8;
// Offsets in a saved window.
const SAVED_FP_AT: u64 = 112;
const SAVED_I7_AT: u64 = 120;

/// `mov 101, %g1; ta 0x6d`, which is Linux's `rt_sigreturn`.
const TRAMPOLINE: [u32; 2] = [0x8210_2065, 0x91d0_206d];
// Offsets from the trampoline's stack address.
const SIGINFO_AT: u64 = 192;
const REGISTERS_AT: u64 = 320;

/// Solaris's libc calls handlers from here, with the signal, `siginfo_t` and context as arguments.
const SOLARIS_TRAMPOLINE: &[u8] = b"__sighndlr";
const SOLARIS_REGISTERS_AT: u64 = 64;

const ILLTRAP: u32 = 0;
const RETL: u32 = 0x81c3_e008;
const RET: u32 = 0x81c7_e008;
const OPERATION: u32 = 0xc1f8_0000;
const SAVE: u32 = 0x81e0_0000;
const RESTORE: u32 = 0x81e8_0000;
const RETURN: u32 = 0x81c8_0000;
const JMPL: u32 = 0x81c0_0000;
const MOST_INSTRUCTIONS_FOLLOWED: usize = 2048;
/// How far above the end of an overflowed stack to look for a whole window.
const RECOVERY_BYTES: u64 = 1 << 20;
const CONVINCING_DEPTH: usize = 24;

impl Cpu for Sparc64 {
    fn stack_pointer(&self) -> u16 {
        SP
    }

    /// All that a leaf leaves alone.
    fn preserved(&self) -> u64 {
        0xffff_4000
    }

    fn registers(&self, kernel: &[u64]) -> Option<Registers> {
        let registers =
            Registers::stopped_at(*kernel.get(KERNEL_PC)?, kernel.iter().copied().take(32));
        Some(registers.with(NPC, kernel.get(KERNEL_NPC).copied()))
    }

    fn stack_address(&self, frame: &Registers) -> Option<u64> {
        Some(frame.get(SP)?.wrapping_add(BIAS))
    }

    fn is_trampoline(&self, view: &View, pc: u64) -> bool {
        is_linux_trampoline(view, pc)
            || view.program.function(pc).is_some_and(|found| found.symbol == SOLARIS_TRAMPOLINE)
    }

    fn interrupted(&self, view: &View, frame: &Registers) -> Option<(Registers, Caught)> {
        let is_solaris =
            view.program.code(frame.pc) == Code::Readable && !is_linux_trampoline(view, frame.pc);
        let (mut registers, caught) = if is_solaris {
            solaris_context(view, frame)?
        } else {
            let stack = self.stack_address(frame)?;
            let [saved @ .., _state, pc, npc] = view.words::<19>(stack, REGISTERS_AT)?;
            let caught = siginfo::read(view, stack.wrapping_add(SIGINFO_AT))?;
            saved.get(usize::from(SP)).filter(|sp| *sp % 2 == 1 && pc % 4 == 0 && npc % 4 == 0)?;
            (Registers::stopped_at(pc, saved).with(NPC, Some(npc)), caught)
        };
        load_window(view, &mut registers);
        if registers.get(FP).is_none() && !is_solaris {
            // The stack has overflowed. Linux's trampoline runs in the interrupted window.
            (L0..=I7).for_each(|number| registers.set(number, frame.get(number)));
        }
        Some((registers, caught))
    }

    fn step(&self, view: &View, frame: &Registers, rule: &Rule) -> Step {
        if !frame.exact || rule.window_saved && !window_just_restored(view, frame) {
            return self.through_window(view, frame, FoundBy::Cfi);
        }
        let link = match rule.of(O7) {
            Some(Saved::InRegister(number)) if !rule.window_saved => *number,
            _ => O7,
        };
        let mut caller = self.out_of_leaf(frame, link, FoundBy::Cfi)?;
        if let Cfa::Register { number: SP, offset } = rule.cfa {
            let sp = frame.get(SP).map(|sp| sp.wrapping_add_signed(offset).wrapping_sub(BIAS));
            caller.registers.set(SP, sp);
        }
        Ok(caller)
    }

    fn step_without_rule(&self, view: &View, frame: &Registers) -> Step {
        if frame.exact && self.is_leaf(view, frame) {
            return self.out_of_leaf(frame, O7, FoundBy::LinkRegister);
        }
        self.through_window(view, frame, FoundBy::FrameChain)
    }

    fn call_before(&self, view: &View, return_address: u64) -> Option<Call> {
        let word = view.instruction(return_address, -2)?;
        if word >> 30 == 1 {
            let distance = i64::from((word << 2) as i32);
            return Some(Call::To(return_address.wrapping_add_signed(distance - 8)));
        }
        is_call(word).then_some(Call::Indirect)
    }

    /// The kernel has put its result in %o0, but libc's waiting function has the address in %i0.
    fn futex(&self, frame: &Registers) -> Option<Futex> {
        const ERRORS: u64 = 4096;
        let address = frame.get(O0).filter(|first| *first >= ERRORS).or(frame.get(I0))?;
        let (operation, expected) = (frame.get(O0 + 1)?, frame.get(O0 + 2)?);
        (frame.get(G1)? == FUTEX).then_some(Futex { address, operation, expected })
    }

    /// When the newest window lies beyond the stack's end, Linux records only the global and out
    /// registers. The older windows are whole, and after recursion %o7 points into the function.
    fn recover(&self, view: &View, frame: &Registers) -> Option<Recovered> {
        let lost = self.stack_address(frame)?;
        if frame.pc != 0 || frame.get(NPC) != Some(0) {
            return None;
        }
        let window = deep_window_above(view, lost);
        let recurs = |newest: &Caller| {
            let function = view.program.function(newest.registers.site());
            let mut calls = window.into_iter().flat_map(|window| calls_from(view, window));
            calls.any(|call| {
                function.is_some_and(|function| function.contains(call))
                    || Some(call) == frame.get(O7)
            })
        };
        let newest = self.out_of_leaf(frame, O7, FoundBy::LinkRegister).ok().filter(recurs);
        Some(Recovered {
            newest,
            older: window.and_then(|window| self.resume_from(view, window).ok()),
        })
    }
}

impl Sparc64 {
    /// The caller's out registers are this frame's in registers, and its window is on the stack.
    fn through_window(&self, view: &View, frame: &Registers, found_by: FoundBy) -> Step {
        let Some((fp, call)) = frame.get(FP).zip(frame.get(I7)) else {
            // A handler on another stack can outlive an overflow that lost the newest windows.
            let lost = self.stack_address(frame).ok_or(End::NoInformation)?;
            let is_beyond = Mapping::find(view.program.mappings(), lost)
                .is_none_or(|mapping| mapping.access.is_some_and(|access| !access.read));
            let window = is_beyond.then(|| deep_window_above(view, lost)).flatten();
            return self.resume_from(view, window.ok_or(End::Unreadable(lost))?);
        };
        if fp == 0 || call == 0 {
            return Err(End::Outermost);
        }
        let mut registers = frame.returning_to(call.wrapping_add(PAST_CALL), 0);
        for index in 0..8 {
            registers.set(O0 + index, frame.get(I0 + index));
        }
        load_window(view, &mut registers);
        Ok(Caller { registers, found_by })
    }

    fn resume_from(&self, view: &View, window: u64) -> Step {
        let [fp, call] = view.words(window, SAVED_FP_AT).ok_or(End::Unreadable(window))?;
        let holder = Registers::stopped_at(0, []).with(FP, Some(fp)).with(I7, Some(call));
        self.through_window(view, &holder, FoundBy::Scan)
    }

    fn out_of_leaf(&self, frame: &Registers, link: u16, found_by: FoundBy) -> Step {
        let pc = frame.get(link).ok_or(End::NoInformation)?.wrapping_add(PAST_CALL);
        Ok(Caller { registers: frame.returning_to(pc, self.preserved()), found_by })
    }

    fn is_leaf(&self, view: &View, frame: &Registers) -> bool {
        let program = view.program;
        match program.code(frame.pc) {
            Code::None => true,
            Code::Readable => {
                window_just_restored(view, frame)
                    || !has_window_ahead(view, frame).unwrap_or_else(|| has_saved(view, frame.pc))
            }
            // After a call of its own, %o7 would point into the function's module.
            Code::Missing => frame.get(O7).is_some_and(|call| {
                program.module_base(call) != program.module_base(frame.pc)
                    && self.call_before(view, call.wrapping_add(PAST_CALL)).is_some()
            }),
        }
    }
}

/// The calls that led to the saved window at `window`, for as long as they look like calls.
fn calls_from(view: &View, mut window: u64) -> impl Iterator<Item = u64> {
    std::iter::from_fn(move || {
        let next = view.word(window, SAVED_FP_AT)?.wrapping_add(BIAS);
        let call = view.word(window, SAVED_I7_AT)?;
        let is_sound = next > window && next % 16 == 0 && view.is_code(call);
        window = next;
        is_sound.then_some(call)
    })
    .take(CONVINCING_DEPTH)
}

/// The first window from which a long chain leads, at the end of the stack that `lost` lies beyond.
/// A short chain proves nothing: the windows of calls that have returned lie there too.
fn deep_window_above(view: &View, lost: u64) -> Option<u64> {
    let mut mappings = view.program.mappings().iter();
    let stack = mappings
        .find(|mapping| mapping.end > lost && mapping.access.is_some_and(|access| access.write))?;
    let start = stack.start.max(lost & !15);
    let mut windows = (start..stack.end.min(lost.saturating_add(RECOVERY_BYTES))).step_by(16);
    windows.find(|window| calls_from(view, *window).count() == CONVINCING_DEPTH)
}

fn is_linux_trampoline(view: &View, pc: u64) -> bool {
    [view.instruction(pc, 0), view.instruction(pc, 1)] == TRAMPOLINE.map(Some)
}

/// Solaris saves ccr, pc, npc, y, g1 to g7 and o0 to o7; its `siginfo_t` has the code second.
fn solaris_context(view: &View, frame: &Registers) -> Option<(Registers, Caught)> {
    let [_, pc, npc, _, saved @ ..] = view.words::<19>(frame.get(I0 + 2)?, SOLARIS_REGISTERS_AT)?;
    let info = frame.get(I0 + 1)?;
    let code = view.int(info, 4);
    let caught = Caught {
        number: frame.get(I0).map(|number| number as i32),
        code,
        address: code.filter(|code| *code > 0).and_then(|_| view.word(info, 16)),
        sender_pid: code.filter(|code| *code <= 0).and_then(|_| Some(view.int(info, 16)? as u32)),
        ..Caught::default()
    };
    Some((Registers::stopped_at(pc, [0].into_iter().chain(saved)).with(NPC, Some(npc)), caught))
}

fn load_window(view: &View, registers: &mut Registers) {
    let window = registers.get(SP).and_then(|sp| view.words::<16>(sp, BIAS));
    for (number, index) in (L0..).zip(0..16) {
        registers.set(number, window.map(|window| window[index]));
    }
}

/// In the delay slot of `return` the window is the caller's again, which the CFI does not say.
fn window_just_restored(view: &View, frame: &Registers) -> bool {
    frame.get(NPC) != frame.pc.checked_add(4)
        && view.instruction(frame.pc, -1).is_some_and(|word| word & OPERATION == RETURN)
}

/// `call`, or `jmpl` into %o7.
fn is_call(word: u32) -> bool {
    word >> 30 == 1 || word & OPERATION == JMPL && word >> 25 & 31 == u32::from(O7)
}

/// Follows the code to its nearest way out, which shows whether it has a window to give up.
fn has_window_ahead(view: &View, frame: &Registers) -> Option<bool> {
    let in_delay_slot = frame.get(NPC).filter(|npc| *npc != frame.pc.wrapping_add(4));
    if in_delay_slot.is_some() && view.instruction(frame.pc, -1) == Some(RETL) {
        return Some(false);
    }
    let mut ahead = VecDeque::from([frame.pc]);
    let mut seen = foldhash::HashSet::default();
    while let Some(at) = ahead.pop_front().filter(|_| seen.len() < MOST_INSTRUCTIONS_FOLLOWED) {
        let Some(word) = view.instruction(at, 0).filter(|_| seen.insert(at)) else { continue };
        match word & OPERATION {
            // A call into data has made no window.
            _ if word == RETL || word == ILLTRAP && at == frame.pc => return Some(false),
            _ if word == RET => return Some(true),
            SAVE => return Some(false),
            RESTORE | RETURN => return Some(true),
            // A leaf can call only if it puts its own return address back in the delay slot.
            _ if is_call(word) => {
                let slot = view.instruction(at, 1)?;
                return Some(slot >> 30 != 2 || slot >> 25 & 31 != u32::from(O7));
            }
            JMPL => continue,
            _ => {}
        }
        let bits = match (word >> 30, word >> 22 & 7) {
            (0, 1 | 5) => Some(19),
            (0, 2 | 6) => Some(22),
            _ => None,
        };
        if let Some(bits) = bits {
            let distance = (word << (32 - bits)) as i32 >> (32 - bits);
            ahead.push_back(at.wrapping_add_signed(4 * i64::from(distance)));
        }
        let always_branches = bits.is_some() && word >> 25 & 15 == 8;
        if !always_branches {
            ahead.push_back(in_delay_slot.filter(|_| at == frame.pc).unwrap_or(at.wrapping_add(4)));
        }
    }
    None
}

/// For code that never returns: whether the function has run a `save`. Most do.
fn has_saved(view: &View, pc: u64) -> bool {
    view.program.function(pc).is_none_or(|function| {
        let run = (function.start..pc).step_by(4).take(MOST_INSTRUCTIONS_FOLLOWED);
        run.filter_map(|at| view.instruction(at, 0)).any(|word| word & OPERATION == SAVE)
    })
}

#[cfg(test)]
mod tests {
    use goblin::elf::header::EM_SPARCV9;

    use crate::evidence::FoundBy::{FrameChain, LinkRegister, Registers, SignalFrame};
    use crate::unwind::tests::*;

    /// `CALLER`'s saved window, and its biased stack and frame pointers.
    const WINDOW: u64 = SP + 0x2000;
    const OWN_SP: u64 = WINDOW - 2047;
    const OWN_FP: u64 = OWN_SP + 176;
    const RETL: u64 = 0x81c3_e008;
    const RET: u64 = 0x81c7_e008;
    const RETURN: u64 = 0x81cf_e008;
    const NOP: u64 = 0x0100_0000;

    fn toy(leaf: &[u64]) -> Toy {
        let mut toy = Toy::new(EM_SPARCV9);
        toy.put(LEAF, 4, leaf).put(WINDOW + 112, 8, &[OWN_FP, START]);
        toy
    }

    /// At `pc`, but in `CALLER`'s window.
    fn in_callers_window(pc: u64, npc: u64) -> [(usize, u64); 6] {
        [(14, OWN_SP), (15, CALLER), (30, OWN_FP), (31, START), (33, pc), (34, npc)]
    }

    #[test]
    fn a_function_that_ends_in_retl_works_in_its_callers_window() {
        let stack = toy(&[NOP, NOP, RETL]).walk(&in_callers_window(LEAF, LEAF + 4));
        assert_eq!(
            whole(&stack),
            [(LEAF, Registers), (CALLER + 8, LinkRegister), (START + 8, FrameChain)]
        );
    }

    #[test]
    fn a_function_that_ends_in_ret_has_a_window_and_a_stale_o7() {
        let registers = [
            (14, OWN_SP - 176),
            (15, HANDLER),
            (30, OWN_SP),
            (31, CALLER),
            (33, LEAF),
            (34, LEAF + 4),
        ];
        let stack = toy(&[NOP, NOP, RET]).walk(&registers);
        assert_eq!(whole(&stack)[1..], [(CALLER + 8, FrameChain), (START + 8, FrameChain)]);
    }

    #[test]
    fn in_the_delay_slot_of_return_the_window_is_the_callers_again() {
        let stack = toy(&[RETURN, NOP, RET]).walk(&in_callers_window(LEAF + 4, CALLER + 8));
        assert_eq!(whole(&stack)[1..], [(CALLER + 8, LinkRegister), (START + 8, FrameChain)]);
    }

    #[test]
    fn a_signal_frame_without_a_siginfo_gives_the_number_and_no_address() {
        let mut toy = toy(&[NOP, RETL]);
        toy.put(TRAMPOLINE + 8, 4, &[0x8210_2065, 0x91d0_206d]).put(HANDLER, 4, &[RET]);
        // The `siginfo_t`; %o6, %o7, tstate, pc and npc.
        toy.put(SP + 192, 4, &[10, 0, 32767]).put(
            SP + 432,
            8,
            &[OWN_SP, CALLER, 0, LEAF, LEAF + 4],
        );
        let sp = SP - 2047;
        let stack = toy.walk(&[
            (14, sp - 176),
            (30, sp),
            (31, TRAMPOLINE),
            (33, HANDLER),
            (34, HANDLER + 4),
        ]);
        let frames = [(LEAF, SignalFrame), (CALLER + 8, LinkRegister), (START + 8, FrameChain)];
        assert_eq!(whole(&stack)[2..], frames);
        let caught = stack.frames[2].caught.as_ref().unwrap();
        assert_eq!((caught.number, caught.code, caught.address), (Some(10), None, None));
    }
}
