//! The last resort: guesses a caller from a stack word that looks like a return address.

use super::program::Code;
use super::registers::Registers;
use super::step::{Call, Caller, Cpu, End};
use super::view::View;
use crate::evidence::FoundBy;

/// libc's formatting functions have frames of about 10 KiB.
const SCAN_BYTES: u64 = 32 << 10;
/// A stack is full of old return addresses, so a guess must lead to this many more sound frames.
const CONFIRMING_STEPS: usize = 6;

/// Looks from the frame's stack pointer up to `limit`, if there is one.
pub fn caller(cpu: &dyn Cpu, view: &View, frame: &Registers, limit: Option<u64>) -> Option<Caller> {
    let start = cpu.stack_address(frame)? & !7;
    let end = start.saturating_add(SCAN_BYTES).min(limit.unwrap_or(u64::MAX));
    let mut guesses = (start..end).step_by(8).map_while(|slot| cpu.guess(view, frame, slot));
    let registers = guesses.find(|guess| {
        // A handler returns to the trampoline, which no call precedes.
        let is_trampoline = || {
            cpu.interrupted(view, guess).is_some()
                && (view.program.code(guess.pc) == Code::Missing
                    || cpu.is_trampoline(view, guess.pc))
        };
        view.is_code(guess.pc)
            && (could_call(cpu, view, guess.pc, frame.site()) && leads_on(cpu, view, guess)
                || is_trampoline())
    })?;
    Some(Caller { registers, found_by: FoundBy::Scan })
}

/// Whether the instruction before `return_address` is a call that may have reached `site`.
fn could_call(cpu: &dyn Cpu, view: &View, return_address: u64, site: u64) -> bool {
    match cpu.call_before(view, return_address) {
        // A target without a symbol is usually a stub of the procedure linkage table.
        Some(Call::To(target)) => view.program.function(target).is_none_or(|function| {
            function.contains(site) || view.program.code(site) == Code::None
        }),
        Some(Call::Indirect) => true,
        None => false,
    }
}

fn leads_on(cpu: &dyn Cpu, view: &View, guess: &Registers) -> bool {
    let mut frame = guess.clone();
    for _ in 0..CONFIRMING_STEPS {
        let Some(rule) = view.program.rule(frame.site()) else { return true };
        frame = match cpu.step(view, &frame, &rule) {
            Ok(caller) => caller.registers,
            // The rule needs a register that the skipped frames have overwritten.
            Err(End::Unreadable(_)) => return view.program.code(frame.pc) == Code::Readable,
            Err(_) => return true,
        };
        match view.program.code(frame.pc) {
            Code::Missing => return true,
            Code::Readable if cpu.is_trampoline(view, frame.pc) => return true,
            Code::Readable if cpu.call_before(view, frame.pc).is_some() => {}
            _ => return false,
        }
    }
    true
}
