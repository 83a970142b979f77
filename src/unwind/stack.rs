//! A walked stack, of which only the two ends are kept when it is very deep.

use super::registers::Registers;
use super::step::Caught;
use crate::evidence::{Ends, FoundBy};

/// How far a walk goes, and how much of it is kept.
#[derive(Clone, Copy, Debug)]
pub struct Depth {
    pub walked: usize,
    /// How often the stack may be searched for a way on.
    pub guesses: usize,
    pub innermost: usize,
    pub outermost: usize,
    /// Keep the registers of every frame, and not only of stopped ones.
    pub all_registers: bool,
}

#[derive(Clone, Debug, Default)]
pub struct StackFrame {
    pub pc: u64,
    /// The address to look up for it.
    pub site: u64,
    pub found_by: FoundBy,
    /// The lowest address of its part of the stack.
    pub stack_address: Option<u64>,
    /// The signal that interrupted it.
    pub caught: Option<Box<Caught>>,
    pub registers: Option<Box<Registers>>,
    /// The canonical frame address, kept along with the registers.
    pub frame_address: Option<u64>,
    /// The address that its call instruction names.
    pub called: Option<u64>,
    /// It had left the stack by a jump, and was put back from debug information.
    pub is_tail_call: bool,
}

#[derive(Debug, Default)]
pub struct Stack {
    /// Innermost first.
    pub frames: Vec<StackFrame>,
    /// How many frames were left out, and before which index.
    pub omitted: Option<(u64, usize)>,
    pub stopped_early: Option<String>,
    /// The newest frame was lost beyond the stack's end, at this address.
    pub overflowed_at: Option<u64>,
}

impl Stack {
    pub fn new(frames: Ends<StackFrame>, stopped_early: Option<String>) -> Stack {
        let (frames, omitted) = frames.finish();
        Stack { frames, omitted, stopped_early, overflowed_at: None }
    }
}
