//! All the evidence of one job.

use serde::{Deserialize, Serialize};

use super::fact::Fact;
use super::log::Log;
use super::process::Process;
use super::warning::Warning;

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
