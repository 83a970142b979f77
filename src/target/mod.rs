//! A stopped process before any analysis: what a core file and a live process both provide.

pub mod auxv;
mod mapping;
mod memory;
mod signal_info;

use std::ops::Range;
use std::path::PathBuf;

pub use auxv::Auxv;
pub use mapping::{Access, MappedFile, Mapping};
pub use memory::{Memory, fill};
pub use signal_info::SignalInfo;

use crate::elf::Machine;
use crate::evidence::Process;

pub struct Target<'a> {
    /// What is known without a look at memory: its source, its place in the job, and its signal.
    pub process: Process,
    pub machine: Machine,
    pub memory: &'a dyn Memory,
    pub threads: Vec<StoppedThread>,
    /// In order of address.
    pub mappings: Vec<Mapping>,
    pub auxv: Auxv,
    /// The folder of the core, where its binaries may lie too.
    pub folder: Option<PathBuf>,
    /// When the core's file was last changed.
    pub written: Option<std::time::SystemTime>,
}

#[derive(Clone, Debug, Default)]
pub struct StoppedThread {
    pub id: u64,
    pub name: Option<String>,
    /// It took the signal that ended the process.
    pub crashed: bool,
    /// Signal 1 is bit 0.
    pub blocked_signals: Option<u64>,
    /// It was left asleep, so of its registers only the pc and the stack pointer are known.
    pub is_undisturbed: bool,
    /// Where a stop makes the kernel write how much of the thread's sleep is left.
    pub time_left: Vec<Range<u64>>,
    /// In the kernel's order, as `NT_PRSTATUS` and `PTRACE_GETREGSET` give them; empty if unknown.
    pub registers: Vec<u64>,
    /// As `NT_FPREGSET` gives them; empty if unknown.
    pub float_registers: Vec<u8>,
}
