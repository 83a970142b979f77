//! The answer: diagnoses, and the report that holds them with their evidence.

use serde::{Deserialize, Serialize};

use super::address::Address;
use super::fact::Citation;
use super::fact::FactName;
use super::frame::Frame;
use super::host::Host;
use super::job::Evidence;
use super::omission::is_default;
use super::process::Thread;
use super::signal::SignalName;
use super::tree::CallNode;

/// The version of every JSON document that hpcdiag writes.
pub const SCHEMA: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub kind: String,
    /// `None` only in a report that an earlier release saved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outcome: Option<Outcome>,
    /// The line that shows that the job finished, or the last lines of one whose end is unclear.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ending: Vec<Citation>,
    /// The root cause first, if there is one.
    #[serde(default)]
    pub diagnoses: Vec<Diagnosis>,
    /// Given on request (`--why`).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub set_aside: Vec<SetAside>,
    /// All processes' stacks merged; empty for fewer than two.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub call_tree: Vec<CallNode>,
    #[serde(flatten)]
    pub evidence: Evidence,
}

impl Report {
    /// A report that finds nothing.
    pub fn new(evidence: Evidence) -> Self {
        Report {
            schema: SCHEMA,
            kind: "report".into(),
            outcome: Some(Outcome::Unclear),
            ending: Vec::new(),
            diagnoses: Vec::new(),
            set_aside: Vec::new(),
            call_tree: Vec::new(),
            evidence,
        }
    }

    /// `None` for a healthy job.
    pub fn root_cause(&self) -> Option<&Diagnosis> {
        self.diagnoses.iter().find(|diagnosis| diagnosis.role == Role::Cause)
    }

    /// Of a job that stands still for no known cause, or a stack that shows none, the note that says where.
    pub fn standstill(&self) -> Option<&Diagnosis> {
        use FactName::{Motionless, MpiWait, Stance, Standstill};
        let facts = self.evidence.processes.iter().flat_map(|process| &process.facts);
        let facts =
            facts.filter(|it| matches!(it.name, Standstill | Motionless | MpiWait | Stance));
        facts.filter(|_| self.root_cause().is_none()).find_map(|fact| {
            let cited = fact.evidence.first()?;
            // A log's line is quoted in its own words.
            let is_same = |it: &Citation| {
                it == cited
                    || it.line.is_some() && (&it.source, it.line) == (&cited.source, cited.line)
            };
            self.diagnoses.iter().find(|note| note.evidence.first().is_some_and(is_same))
        })
    }

    /// Release 0.1.0 stored no index of the blamed frame, so it is found by its description.
    pub fn locate_blamed_frames(&mut self) {
        for Diagnosis { stack, blame, .. } in &mut self.diagnoses {
            let (Some(at @ StackRef { frame: None, .. }), Some(blame)) = (stack, blame) else {
                continue;
            };
            let threads = self.evidence.processes.get(at.process).map(|process| &process.threads);
            let Some(Thread { frames, .. }) = threads.and_then(|all| all.get(at.thread)) else {
                continue;
            };
            let is_blamed = |frame: &Frame| {
                (frame.function.as_deref(), frame.offset)
                    == (blame.function.as_deref(), blame.offset)
                    && (frame.function.is_some()
                        || frame.module.as_deref() == blame.module.as_deref())
            };
            let own = frames.iter().position(|frame| frame.own && is_blamed(frame));
            at.frame = own.or_else(|| frames.iter().position(is_blamed));
        }
    }

    /// The thread that a diagnosis is about.
    pub fn thread_of(&self, diagnosis: &Diagnosis) -> Option<&Thread> {
        let at = diagnosis.stack?;
        self.evidence.processes.get(at.process)?.threads.get(at.thread)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Failed,
    /// An end marker, or a status of 0.
    Finished,
    /// No sign either way, or an input that could not be read.
    Unclear,
}

/// A rule's match that is not the root cause, and why not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SetAside {
    pub rule: String,
    pub evidence: Option<Citation>,
    pub reason: String,
    /// The rule of the finding that dropped or outranked it, and where that stands.
    pub by: Option<String>,
    pub by_evidence: Option<Citation>,
    /// How many matches of the rule went the same way.
    pub count: usize,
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
    /// The program's own words for what went wrong, where it printed any.
    #[serde(skip_serializing_if = "is_default")]
    pub message: Option<String>,
    pub advice: Vec<String>,
    /// The signal of the first failure.
    pub signal: Option<SignalName>,
    pub blame: Option<Blame>,
    /// The ranks at fault, led by the one that failed first.
    pub ranks: Vec<u32>,
    pub hosts: Vec<Host>,
    /// The line that decided it comes first.
    pub evidence: Vec<Citation>,
    #[serde(skip_serializing_if = "is_default")]
    pub stack: Option<StackRef>,
}

/// Indexes into a report's `processes`, that process's `threads` and that thread's `frames`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackRef {
    pub process: usize,
    pub thread: usize,
    /// The blamed frame. `None` where the blame is from a message, or there is none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub frame: Option<usize>,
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
    pub fn named(name: &str) -> Option<Confidence> {
        let levels = [Confidence::Possible, Confidence::Likely, Confidence::Certain];
        levels.into_iter().find(|level| level.name() == name)
    }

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

impl Diagnosis {
    /// An index into the frames of the thread that it is about.
    pub fn blamed_frame(&self) -> Option<usize> {
        self.stack?.frame
    }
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
