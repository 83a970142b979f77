//! Finds running processes, and copies what an unwinder needs from them while they carry on.

mod capture;
mod census;
mod files;
mod host;
mod maps;
mod memory;
mod procfs;
mod refusal;
mod rehearsal;
mod syscall;
mod tracer;
mod writers;

pub use capture::{Capture, capture_all, open_all};
pub use census::{Member, PROBE_VARIABLE, Selection, descendants, host_name, members};
pub use files::{Reach, Written, last_written, traffic};
pub use procfs::Task;
pub use rehearsal::Rehearsal;
