//! Plain data about a job, whatever it was read from. No I/O happens here.
//!
//! These types are also the JSON report, which users store: a field may be added with a default,
//! and is never renamed or removed. An empty added field is left out of the JSON.

mod address;
mod diagnosis;
mod fact;
mod frame;
mod job;
mod log;
mod omission;
mod process;
pub mod ranks;
mod signal;
mod tree;

pub use address::Address;
pub use diagnosis::{Blame, Confidence, Diagnosis, Report, Role, SCHEMA, StackRef};
pub use fact::{Citation, Fact};
pub use frame::{Argument, FoundBy, Frame};
pub use job::{Evidence, Warning};
pub use log::{Line, Log};
pub use process::{Blocked, LockWait, Module, Origin, Process, Sample, Thread};
pub use signal::{Numbering, Sender, Signal};
pub use tree::CallNode;
