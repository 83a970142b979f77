//! Finds running processes, and copies what an unwinder needs from them while they carry on.

mod capture;
mod census;
mod host;
mod maps;
mod memory;
mod procfs;
mod refusal;
mod syscall;
mod tracer;

pub use capture::{Capture, capture_all};
pub use census::{
    Member, PROBE_VARIABLE, Selection, WATCH_VARIABLE, descendants, host_name, members,
};
pub use procfs::Task;
