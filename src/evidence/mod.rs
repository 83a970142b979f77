//! Plain data about a job, whatever it was read from. No I/O happens here.
//!
//! These types are also the JSON report, which users store: a field may be added with a default,
//! and is never renamed or removed. An empty added field is left out of the JSON.

mod address;
mod class;
mod compared;
mod cycle;
mod diagnosis;
mod ends;
mod fact;
mod frame;
mod host;
mod job;
mod log;
mod moment;
mod named;
mod omission;
mod preload;
mod process;
pub mod ranks;
mod roster;
pub mod shape;
mod signal;
mod telltale;
mod tree;
mod value;
mod warning;

pub use address::Address;
pub use class::{ClassCache, ClassRole, Classifier, Named};
pub use cycle::Cycle;
pub use diagnosis::{
    Blame, Confidence, Diagnosis, Outcome, Report, Role, SCHEMA, SetAside, StackRef,
};
pub use ends::Ends;
pub use fact::{Citation, Fact, FactName};
pub use frame::{ClassSet, FoundBy, Frame, Language, Variable};
pub use host::Host;
pub use job::Evidence;
pub use log::{Departure, Line, Log};
pub use moment::Moment;
pub use preload::is_library;
pub use process::{Alike, Blocked, LockWait, Module, Origin, Process, Sample, Thread, Transfer};
pub use roster::Roster;
pub use signal::{Numbering, Sender, Signal, SignalName};
pub use telltale::{Telltale, UsedAs};
pub use tree::CallNode;
pub use value::Value;
pub use warning::{Warning, WarningCode};
