//! One row of call frame information, reduced to what a step needs (DWARF 5, 6.4.1).

use gimli::{EndianSlice, RunTimeEndian};

pub type Expression = gimli::Expression<EndianSlice<'static, RunTimeEndian>>;

#[derive(Debug)]
pub struct Rule {
    /// The linker's addresses of the code that its entry covers: a function, or its cold part.
    pub code: std::ops::Range<u64>,
    pub cfa: Cfa,
    /// By DWARF register number. A register that is not listed keeps its value.
    pub saved: Vec<(u16, Saved)>,
    pub return_column: u16,
    /// The caller was interrupted here by a signal.
    pub signal_frame: bool,
    /// Opcode 0x2d has run, which on SPARC says that the function has its own register window.
    pub window_saved: bool,
}

/// The canonical frame address: the stack pointer at the call.
#[derive(Debug)]
pub enum Cfa {
    Register { number: u16, offset: i64 },
    Expression(Expression),
}

/// Where the caller's value of a register is.
#[derive(Debug)]
pub enum Saved {
    Lost,
    AtOffset(i64),
    IsOffset(i64),
    InRegister(u16),
    AtExpression(Expression),
    IsExpression(Expression),
}

impl Rule {
    pub fn of(&self, number: u16) -> Option<&Saved> {
        self.saved.iter().find(|(column, _)| *column == number).map(|(_, saved)| saved)
    }
}
