//! Plain data about a job, whatever it was read from. No I/O happens here.
//!
//! These types are also the JSON report, which users store: a field may be added with a default,
//! and is never renamed or removed. An empty added field is left out of the JSON.

mod address;
mod diagnosis;
mod fact;
mod frame;
mod log;
mod process;
pub mod ranks;
mod signal;
mod tree;

use serde::{Deserialize, Serialize};

pub use address::Address;
pub use diagnosis::{Blame, Confidence, Diagnosis, Report, Role, SCHEMA, StackRef};
pub use fact::{Citation, Fact};
pub use frame::{Argument, FoundBy, Frame};
pub use log::{Line, Log};
pub use process::{Blocked, LockWait, Module, Origin, Process, Sample, Thread};
pub use signal::{Numbering, Sender, Signal};
pub use tree::CallNode;

/// Everything that is known about one job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    pub processes: Vec<Process>,
    pub logs: Vec<Log>,
    /// Facts that belong to no single process.
    pub facts: Vec<Fact>,
    pub warnings: Vec<Warning>,
}

impl Evidence {
    pub fn absorb(&mut self, other: Evidence) {
        self.processes.extend(other.processes);
        self.logs.extend(other.logs);
        self.facts.extend(other.facts);
        self.warnings.extend(other.warnings);
    }
}

/// Something that limits the analysis, such as a truncated core or a missing library.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Warning {
    pub code: String,
    pub source: Option<String>,
    pub message: String,
}

impl Warning {
    pub fn new(code: &str, source: &str, message: impl Into<String>) -> Self {
        Warning { code: code.into(), source: Some(source.into()), message: message.into() }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
