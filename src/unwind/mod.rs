//! Walks a stack, whatever holds its memory.

mod cfi;
pub mod cpu;
mod program;
mod registers;
mod rule;
mod scan;
mod stack;
mod step;
#[cfg(test)]
mod tests;
mod view;
mod walker;

pub use cfi::{CallFrames, Section};
pub use program::{Code, Function, Program};
pub use registers::Registers;
pub use rule::Rule;
pub use stack::{Depth, Stack, StackFrame};
pub use step::{Caught, Futex, Trap};
pub use walker::Walker;
