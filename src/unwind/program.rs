//! What the walker asks about a process besides its memory.

use std::sync::Arc;

use super::rule::Rule;
use crate::target::{Mapping, Memory};

/// Its [`Memory`] includes the code, which a core leaves to the program's files.
pub trait Program: Memory {
    fn rule(&self, address: u64) -> Option<Arc<Rule>>;

    /// From the symbol table.
    fn function(&self, address: u64) -> Option<Function>;

    fn code(&self, address: u64) -> Code;

    /// The base of the module that holds `address`.
    fn module_base(&self, address: u64) -> Option<u64>;

    fn mappings(&self) -> &[Mapping];

    /// Where the process began to run.
    fn entry_point(&self) -> Option<u64>;
}

#[derive(Clone, Copy, Debug)]
pub struct Function {
    pub start: u64,
    pub end: u64,
    /// As the linker has it.
    pub symbol: &'static [u8],
}

impl Function {
    pub fn contains(&self, address: u64) -> bool {
        (self.start..self.end).contains(&address)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// Unmapped, or data.
    None,
    /// Executable, but its file is not at hand.
    Missing,
    Readable,
}
