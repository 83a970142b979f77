//! The answer: diagnoses, and the report that holds them with their evidence.

use serde::{Deserialize, Serialize};

use super::address::Address;
use super::fact::Citation;
use super::frame::Frame;
use super::job::Evidence;
use super::omission::is_default;
use super::process::Thread;
use super::tree::CallNode;

/// The version of every JSON document that hpcdiag writes.
pub const SCHEMA: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub kind: String,
    /// The root cause first, if there is one.
    #[serde(default)]
    pub diagnoses: Vec<Diagnosis>,
    /// All processes' stacks merged; empty for fewer than two.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub call_tree: Vec<CallNode>,
    #[serde(flatten)]
    pub evidence: Evidence,
}

impl Report {
    pub fn new(diagnoses: Vec<Diagnosis>, call_tree: Vec<CallNode>, evidence: Evidence) -> Self {
        Report { schema: SCHEMA, kind: "report".into(), diagnoses, call_tree, evidence }
    }

    /// `None` for a healthy job.
    pub fn root_cause(&self) -> Option<&Diagnosis> {
        self.diagnoses.iter().find(|diagnosis| diagnosis.role == Role::Cause)
    }

    /// The thread that a diagnosis is about.
    pub fn thread_of(&self, diagnosis: &Diagnosis) -> Option<&Thread> {
        let at = diagnosis.stack?;
        self.evidence.processes.get(at.process)?.threads.get(at.thread)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Diagnosis {
    pub role: Role,
    pub cause: Option<String>,
    pub rule: String,
    pub confidence: Confidence,
    pub title: String,
    pub explanation: String,
    pub advice: Vec<String>,
    /// The signal of the first failure.
    pub signal: Option<String>,
    pub blame: Option<Blame>,
    /// The ranks at fault, led by the one that failed first.
    pub ranks: Vec<u32>,
    pub hosts: Vec<String>,
    /// The line that decided it comes first.
    pub evidence: Vec<Citation>,
    #[serde(skip_serializing_if = "is_default")]
    pub stack: Option<StackRef>,
}

/// Indexes into a report's `processes` and that process's `threads`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackRef {
    pub process: usize,
    pub thread: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Cause,
    Consequence,
    #[default]
    Note,
}

/// Ordered from the least sure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Confidence {
    #[default]
    Possible,
    Likely,
    Certain,
}

impl Confidence {
    pub fn name(self) -> &'static str {
        match self {
            Confidence::Possible => "possible",
            Confidence::Likely => "likely",
            Confidence::Certain => "certain",
        }
    }
}

/// The innermost frame of the program or library at fault.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Blame {
    pub function: Option<String>,
    pub module: Option<String>,
    pub offset: Option<Address>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The text of that line, where the source file is at hand.
    #[serde(skip_serializing_if = "is_default")]
    pub source_line: Option<String>,
}

impl From<&Frame> for Blame {
    fn from(frame: &Frame) -> Self {
        Blame {
            function: frame.function.as_deref().map(String::from),
            module: frame.module.as_deref().map(String::from),
            offset: frame.offset,
            file: frame.file.as_deref().map(String::from),
            line: frame.line,
            source_line: None,
        }
    }
}
