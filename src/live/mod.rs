//! Finds running processes, and copies what an unwinder needs from them while they carry on.

mod capture;
mod census;
mod frame_pointer;
mod host;
mod maps;
mod memory;
mod motion;
mod procfs;
mod refusal;
mod syscall;
mod tracer;

pub use capture::{Capture, capture_all};
pub use census::{Member, PROBE_VARIABLE, Scope, WATCH_VARIABLE, descendants, host_name, members};
pub use frame_pointer::recover_frame_pointer;
pub use motion::Motion;
pub use procfs::Task;
