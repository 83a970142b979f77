//! One step from a frame to its caller: what each CPU must provide, and the step by rule that all share.

use gimli::{EvaluationResult, Value};

use super::registers::Registers;
use super::rule::{Cfa, Expression, Rule, Saved};
use super::view::View;
use crate::evidence::FoundBy;

/// Real unwind expressions have about ten operations and no loops.
const MOST_OPERATIONS: u32 = 64;

pub struct Caller {
    pub registers: Registers,
    pub found_by: FoundBy,
}

/// What is left of a stack whose newest frame the kernel could not record.
pub struct Recovered {
    /// Known only if the older frames confirm it.
    pub newest: Option<Caller>,
    pub older: Option<Caller>,
}

/// Why a step found no caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The thread began here.
    Outermost,
    Unreadable(u64),
    NoInformation,
}

pub type Step = Result<Caller, End>;

/// What a signal frame says of its signal. Linux fills in `siginfo` only on request (`SA_SIGINFO`).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Caught {
    pub number: Option<i32>,
    /// The signal's kind according to the CPU's own record, where there is no number.
    pub trap: Option<Trap>,
    pub code: Option<i32>,
    pub address: Option<u64>,
    pub sender_pid: Option<u32>,
    /// The signals that were blocked before the handler ran, signal 1 in bit 0.
    pub blocked_before: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trap {
    Access,
    Alignment,
    Arithmetic,
    Instruction,
}

/// The arguments of a `futex` call that a thread sleeps in.
#[derive(Clone, Copy, Debug)]
pub struct Futex {
    pub address: u64,
    pub operation: u64,
    pub expected: u64,
}

/// The call instruction before a return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    To(u64),
    Indirect,
}

pub trait Cpu: Sync {
    fn stack_pointer(&self) -> u16;

    /// One bit for each register that a call leaves unchanged.
    fn preserved(&self) -> u64;

    /// Reads the registers in the kernel's order.
    fn registers(&self, kernel: &[u64]) -> Option<Registers>;

    /// Whether the code at `pc` is the trampoline to which signal handlers return.
    fn is_trampoline(&self, view: &View, pc: u64) -> bool;

    /// The frame that the signal interrupted, given the trampoline's.
    fn interrupted(&self, view: &View, frame: &Registers) -> Option<(Registers, Caught)>;

    /// A step through code that has no call frame information.
    fn step_without_rule(&self, view: &View, frame: &Registers) -> Step;

    fn call_before(&self, view: &View, return_address: u64) -> Option<Call>;

    fn futex(&self, frame: &Registers) -> Option<Futex>;

    fn step(&self, view: &View, frame: &Registers, rule: &Rule) -> Step {
        follow(self, view, frame, rule)
    }

    /// The slot in [`Registers`] of a DWARF register number.
    fn slot(&self, number: u16) -> Option<u16> {
        (number < 32).then_some(number)
    }

    /// The lowest address of the frame's own stack memory.
    fn stack_address(&self, frame: &Registers) -> Option<u64> {
        frame.get(self.stack_pointer())
    }

    /// The frame that would result if the stack word at `slot` were the return address.
    fn guess(&self, _view: &View, _frame: &Registers, _slot: u64) -> Option<Registers> {
        None
    }

    /// Frames to start from, where the kernel could not record the thread's own.
    fn recover(&self, _view: &View, _frame: &Registers) -> Option<Recovered> {
        None
    }
}

pub fn frame_address<C: Cpu + ?Sized>(
    cpu: &C,
    view: &View,
    frame: &Registers,
    rule: &Rule,
) -> Result<u64, End> {
    match &rule.cfa {
        Cfa::Register { number, offset } => {
            Ok(register(cpu, frame, *number)?.wrapping_add_signed(*offset))
        }
        Cfa::Expression(code) => evaluate(cpu, view, frame, code, None),
    }
}

/// Applies a rule of call frame information.
pub fn follow<C: Cpu + ?Sized>(cpu: &C, view: &View, frame: &Registers, rule: &Rule) -> Step {
    if matches!(rule.of(rule.return_column), Some(Saved::Lost)) {
        return Err(End::Outermost);
    }
    let cfa = frame_address(cpu, view, frame, rule)?;
    let load = |address| view.word(address, 0).ok_or(End::Unreadable(address));
    let restore = |saved: &Saved| match saved {
        Saved::Lost => Err(End::NoInformation),
        Saved::AtOffset(offset) => load(cfa.wrapping_add_signed(*offset)),
        Saved::IsOffset(offset) => Ok(cfa.wrapping_add_signed(*offset)),
        Saved::InRegister(number) => register(cpu, frame, *number),
        Saved::AtExpression(code) => load(evaluate(cpu, view, frame, code, Some(cfa))?),
        Saved::IsExpression(code) => evaluate(cpu, view, frame, code, Some(cfa)),
    };
    // With no rule, the return address is still in the link register.
    let pc = match rule.of(rule.return_column) {
        Some(saved) => restore(saved)?,
        None => register(cpu, frame, rule.return_column)?,
    };
    let mut registers = frame.returning_to(pc, cpu.preserved());
    registers.exact = rule.signal_frame;
    registers.set(cpu.stack_pointer(), Some(cfa));
    for (number, saved) in &rule.saved {
        if let Some(slot) = cpu.slot(*number)
            && *number != rule.return_column
        {
            registers.set(slot, restore(saved).ok());
        }
    }
    let found_by = if rule.signal_frame { FoundBy::SignalFrame } else { FoundBy::Cfi };
    Ok(Caller { registers, found_by })
}

fn register<C: Cpu + ?Sized>(cpu: &C, frame: &Registers, number: u16) -> Result<u64, End> {
    cpu.slot(number).and_then(|slot| frame.get(slot)).ok_or(End::NoInformation)
}

fn evaluate<C: Cpu + ?Sized>(
    cpu: &C,
    view: &View,
    frame: &Registers,
    code: &Expression,
    cfa: Option<u64>,
) -> Result<u64, End> {
    let encoding = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };
    let mut evaluation = code.evaluation(encoding);
    evaluation.set_max_iterations(MOST_OPERATIONS);
    if let Some(cfa) = cfa {
        evaluation.set_initial_value(cfa);
    }
    let mut state = evaluation.evaluate();
    loop {
        state = match state.map_err(|_| End::NoInformation)? {
            EvaluationResult::Complete => break,
            EvaluationResult::RequiresMemory { address, size, .. } => {
                let value = view.number(address, size.into()).ok_or(End::Unreadable(address))?;
                evaluation.resume_with_memory(Value::Generic(value))
            }
            EvaluationResult::RequiresRegister { register: number, .. } => {
                evaluation.resume_with_register(Value::Generic(register(cpu, frame, number.0)?))
            }
            _ => return Err(End::NoInformation),
        };
    }
    let value = evaluation.value_result().and_then(|value| value.to_u64(u64::MAX).ok());
    value.ok_or(End::NoInformation)
}
