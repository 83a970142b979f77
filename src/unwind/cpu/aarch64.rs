//! AArch64: the procedure call standard, and Linux's signal frame.

use super::{link_register, siginfo};
use crate::evidence::FoundBy;
use crate::unwind::registers::Registers;
use crate::unwind::rule::{Cfa, Rule, Saved};
use crate::unwind::step::{self, Call, Caller, Caught, Cpu, End, Futex, Step, Trap};
use crate::unwind::view::View;

pub struct Aarch64;

const SYSCALL: u16 = 8;
const FP: u16 = 29;
const LR: u16 = 30;
const SP: u16 = 31;
const KERNEL_PC: usize = 32;
/// x19 to x29, and the stack pointer.
const PRESERVED: u64 = 0xbff8_0000;
const FUTEX: u64 = 98;

/// `mov x8, #139; svc #0`, which is `rt_sigreturn`.
const TRAMPOLINE: [u32; 2] = [0xd280_1168, 0xd400_0001];
// Offsets from the trampoline's stack pointer, where the `siginfo_t` is.
const BLOCKED_AT: u64 = 168;
const FAULT_ADDRESS_AT: u64 = 304;
const REGISTERS_AT: u64 = 312;
const RECORDS_AT: u64 = 592;
/// The first record of every signal frame.
const FLOATING_POINT_MAGIC: i32 = 0x4650_8001;
const SYNDROME_MAGIC: i32 = 0x4553_5201;
const MOST_RECORDS: usize = 8;

/// The sizes of address space that Linux offers. Pointer authentication signs the bits above.
const ADDRESS_BITS: [u32; 4] = [48, 47, 42, 39];

impl Cpu for Aarch64 {
    fn stack_pointer(&self) -> u16 {
        SP
    }

    fn preserved(&self) -> u64 {
        PRESERVED
    }

    fn registers(&self, kernel: &[u64]) -> Option<Registers> {
        let general = kernel.iter().copied().take(KERNEL_PC);
        Some(Registers::stopped_at(*kernel.get(KERNEL_PC)?, general))
    }

    fn is_trampoline(&self, view: &View, pc: u64) -> bool {
        [view.instruction(pc, 0), view.instruction(pc, 1)] == TRAMPOLINE.map(Some)
    }

    fn interrupted(&self, view: &View, frame: &Registers) -> Option<(Registers, Caught)> {
        let sp =
            frame.get(SP).filter(|sp| view.int(*sp, RECORDS_AT) == Some(FLOATING_POINT_MAGIC))?;
        let registers = self.registers(&view.words::<33>(sp, REGISTERS_AT)?)?;
        let info = siginfo::read(view, sp);
        let caught = match trap(view, sp) {
            Some(trap) => {
                let address = view.word(sp, FAULT_ADDRESS_AT);
                let recorded = Caught { trap: Some(trap), address, ..Caught::default() };
                info.filter(|info| info.address == address).or(Some(recorded))
            }
            None => info.filter(|info| info.address.is_none_or(|at| at == registers.pc)),
        };

        let blocked_before = view.word(sp, BLOCKED_AT);
        Some((registers, Caught { blocked_before, ..caught.unwrap_or_default() }))
    }

    fn step(&self, view: &View, frame: &Registers, rule: &Rule) -> Step {
        let mut caller = match (&rule.cfa, rule.of(FP)) {
            // The frame pointer points at the frame record, and the rule says where that is.
            (Cfa::Register { number: SP, offset }, Some(Saved::AtOffset(record)))
                if frame.sp_estimated =>
            {
                let above = record.wrapping_add(*offset) as u64;
                let sp = frame.get(FP).map(|fp| fp.wrapping_sub(above));
                step::follow(self, view, &frame.clone().with(SP, sp), rule)?
            }
            _ => step::follow(self, view, frame, rule)?,
        };
        caller.registers.pc = unsigned(view, caller.registers.pc);
        Ok(caller)
    }

    fn step_without_rule(&self, view: &View, frame: &Registers) -> Step {
        let fp = frame.get(FP).ok_or(End::NoInformation)?;
        let record = view.words(fp, 0).map(|[next, pc]| (next, unsigned(view, pc)));
        if let Some(link) = frame.get(LR).filter(|_| frame.exact).map(|lr| unsigned(view, lr))
            && let Some(found_by) =
                link_register::trust(self, view, frame.pc, link, record.map(|record| record.1))
        {
            let mut registers = frame.returning_to(link, PRESERVED);
            registers.sp_estimated = view.is_code(frame.pc);
            return Ok(Caller { registers, found_by });
        }
        if fp == 0 {
            return Err(End::Outermost);
        }
        let (next, pc) = record.ok_or(End::Unreadable(fp))?;
        if pc % 4 != 0 {
            return Err(End::NoInformation);
        }
        let mut registers = frame.returning_to(pc, 0).with(FP, Some(next));
        registers.set(SP, fp.checked_add(16));
        registers.sp_estimated = true;
        if self.is_trampoline(view, pc) {
            registers.set(SP, signal_frame_below(view, fp, next));
        }
        Ok(Caller { registers, found_by: FoundBy::FrameChain })
    }

    fn call_before(&self, view: &View, return_address: u64) -> Option<Call> {
        let word = view.instruction(return_address, -1)?;
        if word >> 26 == 0b10_0101 {
            let distance = i64::from((word << 6) as i32 >> 4);
            return Some(Call::To(return_address.wrapping_add_signed(distance - 4)));
        }
        // `blr`, and its forms that authenticate.
        (word & 0xfeff_f000 == 0xd63f_0000).then_some(Call::Indirect)
    }

    /// The kernel has already put the first argument back, to restart the call.
    fn futex(&self, frame: &Registers) -> Option<Futex> {
        let (address, operation, expected) = (frame.get(0)?, frame.get(1)?, frame.get(2)?);
        (frame.get(SYSCALL)? == FUTEX).then_some(Futex { address, operation, expected })
    }
}

/// A return address without its signature.
fn unsigned(view: &View, address: u64) -> u64 {
    if address >> ADDRESS_BITS[0] == 0 {
        return address;
    }
    let mut candidates = ADDRESS_BITS.iter().map(|bits| address & ((1 << bits) - 1));
    candidates.find(|candidate| view.is_code(*candidate)).unwrap_or(address)
}

/// A signal frame lies between the handler's frame record and one that the kernel makes, which
/// repeats the interrupted x29 and x30. Its size depends on the CPU, so it is found by that pair.
fn signal_frame_below(view: &View, handler_record: u64, kernel_record: u64) -> Option<u64> {
    const LARGEST_SIGNAL_FRAME: u64 = 128 << 10;
    let pair = view.words::<2>(kernel_record, 0)?;
    let starts = handler_record.max(kernel_record.saturating_sub(LARGEST_SIGNAL_FRAME));
    let pair_at = REGISTERS_AT + 8 * u64::from(FP);
    let mut starts = (starts & !15..kernel_record.saturating_sub(RECORDS_AT)).rev();
    starts.find(|sp| sp % 16 == 0 && view.words(*sp, pair_at) == Some(pair))
}

/// From the exception syndrome, which the kernel records only for a fault.
fn trap(view: &View, sp: u64) -> Option<Trap> {
    const ALIGNMENT_STATUS: u64 = 0x21;
    let mut record = sp.wrapping_add(RECORDS_AT);
    for _ in 0..MOST_RECORDS {
        if view.int(record, 0)? == SYNDROME_MAGIC {
            let syndrome = view.word(record, 8)?;
            return match syndrome >> 26 & 0x3f {
                0x24 if syndrome & 0x3f == ALIGNMENT_STATUS => Some(Trap::Alignment),
                0x20 | 0x24 => Some(Trap::Access),
                0x22 | 0x26 => Some(Trap::Alignment),
                _ => None,
            };
        }
        record = record.wrapping_add_signed(view.int(record, 4)?.into());
    }
    None
}

#[cfg(test)]
mod tests {
    use goblin::elf::header::EM_AARCH64;

    use crate::evidence::FoundBy::{Cfi, FrameChain, LinkRegister, Registers, SignalFrame};
    use crate::unwind::Trap;
    use crate::unwind::tests::*;

    const RECORD: u64 = SP + 0x2000;

    /// The frame record at `RECORD` is `CALLER`'s.
    fn toy() -> Toy {
        let mut toy = Toy::new(EM_AARCH64);
        toy.put(RECORD, 8, &[0, START + 4]);
        toy
    }

    fn stopped(pc: u64, link: u64) -> [(usize, u64); 4] {
        [(29, RECORD), (30, link), (31, SP), (32, pc)]
    }

    #[test]
    fn a_leaf_returns_through_the_link_register_with_or_without_a_rule() {
        let (mut toy, registers) = (toy(), stopped(LEAF + 8, CALLER + 4));
        let frames = |how| [(LEAF + 8, Registers), (CALLER + 4, how), (START + 4, FrameChain)];
        assert_eq!(whole(&toy.walk(&registers)), frames(LinkRegister));
        assert_eq!(whole(&toy.cfi(LEAF, (31, 0), 30, vec![]).walk(&registers)), frames(Cfi));
    }

    #[test]
    fn a_link_register_that_points_into_the_function_itself_is_stale() {
        let stack = toy().walk(&stopped(CALLER + 16, CALLER + 8));
        assert_eq!(whole(&stack), [(CALLER + 16, Registers), (START + 4, FrameChain)]);
    }

    #[test]
    fn a_signed_return_address_loses_its_signature() {
        let signed = 0x002d_0000_0000_0000 | (START + 4);
        let stack = toy().put(RECORD + 8, 8, &[signed]).walk(&stopped(CALLER + 16, CALLER + 8));
        assert_eq!(whole(&stack)[1], (START + 4, FrameChain));
    }

    #[test]
    fn a_signal_frame_gives_an_interrupted_leaf_its_caller_and_the_fault() {
        let mut toy = toy();
        toy.put(TRAMPOLINE, 4, &[0xd280_1168, 0xd400_0001]).cfi(HANDLER, (31, 0), 30, vec![]);
        // The fault address; x29, x30, sp and pc; the floating-point record; the syndrome's.
        toy.put(SP + 304, 8, &[0x18]).put(SP + 544, 8, &[RECORD, CALLER + 4, RECORD, LEAF + 8]);
        toy.put(SP + 592, 4, &[0x4650_8001, 528]).put(
            SP + 1120,
            4,
            &[0x4553_5201, 16, 0x9200_0004],
        );
        let stack = toy.walk(&stopped(HANDLER, TRAMPOLINE));
        assert_eq!(whole(&stack)[2..4], [(LEAF + 8, SignalFrame), (CALLER + 4, LinkRegister)]);
        let caught = stack.frames[2].caught.as_ref().unwrap();
        assert_eq!((caught.trap, caught.address), (Some(Trap::Access), Some(0x18)));
    }
}
