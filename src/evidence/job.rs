//! All the evidence of one job, and what limits it.

use serde::{Deserialize, Serialize};

use super::fact::Fact;
use super::log::Log;
use super::process::Process;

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
