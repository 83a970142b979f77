//! What identifies a failure, and the recipe that makes a signature and a fingerprint of it.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::calls::{self, Call};
use super::message::{last_words, normalised};
use crate::evidence::{Diagnosis, FactName, Frame, Language, Report, SignalName};
use crate::pattern::pattern;
use crate::words::file_name;

/// Fewer would join all callers of a `die()`; more would part a bug by how it was reached.
pub const CALLS_COMPARED: usize = 3;
pub const UNKNOWN: &str = "unknown";
const FINGERPRINT_BYTES: usize = 8;
/// These strike a job wherever it happens to be, so its stack says nothing.
const FROM_OUTSIDE: [&str; 3] = ["walltime", "cancelled", "node-failure"];
/// A core can tell these apart where a backtrace of the same crash cannot.
const MEMORY_FAULTS: [&str; 6] = [
    "invalid-access",
    "null-dereference",
    "container-corruption",
    "stack-overflow",
    "misaligned-access",
    "mapped-file-fault",
];
/// The line that decides these is often a launcher's, and the same for any bug.
const UNSPECIFIC: [&str; 3] = [UNKNOWN, "application-exit", "assertion-failure"];

/// Baselines store these, so they hold more than today's recipe uses.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Ingredients {
    pub cause: String,
    pub rule: String,
    pub signal: Option<SignalName>,
    /// The program's own, innermost first.
    pub frames: Vec<Call>,
    /// Nearby functions that did not count as the program's.
    pub passed: Vec<String>,
    /// The type of an exception, or the condition of an assertion.
    pub detail: Option<String>,
    /// The function and file that a message names, where there is no stack.
    pub function: Option<String>,
    pub file: Option<String>,
    /// The cited lines, normalised; first the one that decided the cause.
    pub messages: Vec<String>,
    pub last_words: Option<String>,
}

impl Ingredients {
    pub fn of(report: &Report, failure: &Diagnosis) -> Ingredients {
        let cause = failure.cause.as_deref().unwrap_or(UNKNOWN);
        let thread = report.thread_of(failure).filter(|_| !FROM_OUTSIDE.contains(&cause));
        let stack = thread.map_or(&[][..], |thread| &thread.frames);
        let (frames, passed) = identifying_calls(stack, failure, cause);
        let blame = failure.blame.as_ref().filter(|_| frames.is_empty());
        let blame = blame.filter(|_| !FROM_OUTSIDE.contains(&cause));
        let words = UNSPECIFIC.contains(&cause).then(|| last_words(report, failure)).flatten();
        let plain = |text: &str| normalised(text, &failure.hosts);
        Ingredients {
            cause: cause.into(),
            rule: failure.rule.clone(),
            signal: failure.signal.clone(),
            passed,
            detail: detail(report, failure),
            function: blame.and_then(|blame| blame.function.as_deref()).map(calls::comparable),
            file: blame.and_then(|blame| Some(file_name(blame.file.as_deref()?).into())),
            messages: failure.evidence.iter().map(|cited| plain(&cited.text)).collect(),
            last_words: words.map(|line| plain(&line.text)),
            frames,
        }
    }

    /// The cause, as coarsely as any kind of evidence can give it.
    pub fn family(&self) -> &str {
        let is_a_fault = MEMORY_FAULTS.contains(&self.cause.as_str()) && !self.frames.is_empty();
        match self.signal {
            Some(SignalName::Bus) if is_a_fault => "bus-error",
            _ if is_a_fault => "memory-fault",
            _ => &self.cause,
        }
    }

    /// The text of a C++ exception, which has a line of its own.
    pub fn what(&self) -> Option<&String> {
        self.messages.iter().find(|message| message.starts_with("what():"))
    }

    pub fn is_unspecific(&self) -> bool {
        UNSPECIFIC.contains(&self.cause.as_str())
    }

    /// Only the innermost call counts without a name: offsets move with each build.
    fn compared(&self) -> impl Iterator<Item = &Call> {
        let counts = |(at, call): &(usize, &Call)| *at == 0 || call.function.is_some();
        self.frames.iter().enumerate().filter(counts).map(|(_, call)| call).take(CALLS_COMPARED)
    }

    /// An interpreter always prints an exception's type. A native backtrace may lack the detail.
    fn is_scripted(&self) -> bool {
        self.frames.first().is_some_and(|call| call.language != Language::Native)
    }

    /// What counts besides the family; `name` says how a call is written.
    fn parts(&self, name: impl Fn(&Call) -> String) -> Vec<String> {
        let Some(innermost) = self.frames.first() else {
            // Each scheduler words its time limit in several ways.
            let message = self.messages.first().filter(|_| self.cause != "walltime");
            let parts = [message, self.what(), self.last_words.as_ref(), self.file.as_ref()];
            return parts.into_iter().flatten().cloned().collect();
        };
        let mut parts: Vec<String> = self.compared().map(name).collect();
        if let Some(home) = innermost.file.as_ref().or(innermost.module.as_ref())
            && innermost.is_entry()
        {
            parts[0] = format!("{} ({home})", parts[0]);
        }
        parts
    }

    /// `null-dereference: unpack_plane < exchange_halo < main`.
    pub fn signature(&self) -> String {
        let parts =
            self.parts(Call::label).join(if self.frames.is_empty() { " / " } else { " < " });
        let detail = self.detail.as_ref().filter(|_| !self.frames.is_empty());
        let detail = detail.map(|detail| format!(" ({detail})")).unwrap_or_default();
        let colon = if parts.is_empty() { "" } else { ": " };
        format!("{}{detail}{colon}{parts}", self.cause)
    }

    /// `by_detail` parts two assertions or exceptions of one function.
    pub fn fingerprint(&self, by_detail: bool) -> String {
        let parts = self.parts(|call| match (&call.function, call.site()) {
            (None, Some((module, offset))) => format!("{module}+{offset:x}"),
            _ => call.label(),
        });
        let detail = self.detail.as_deref().filter(|_| by_detail || self.is_scripted());
        let mut hash = Sha256::new();
        for part in
            [self.family()].into_iter().chain(parts.iter().map(String::as_str)).chain(detail)
        {
            hash.update(part);
            hash.update([0]);
        }
        data_encoding::HEXLOWER.encode(&hash.finalize()[..FINGERPRINT_BYTES])
    }
}

fn identifying_calls(
    stack: &[Frame],
    failure: &Diagnosis,
    cause: &str,
) -> (Vec<Call>, Vec<String>) {
    // Without a blame, the stack is a bystander's.
    let first_own = || stack.iter().position(|frame| frame.own).filter(|_| failure.blame.is_some());
    let Some(start) = failure.blamed_frame().or_else(first_own) else { return Default::default() };
    let (cycle, is_endless) = calls::cycle(stack);
    let is_runaway = matches!(cause, "stack-overflow" | "allocator-reentry")
        || (is_endless && matches!(cause, "invalid-access" | UNKNOWN));
    let own = if is_runaway && !cycle.is_empty() { cycle } else { calls::own(stack, start) };
    let passed = calls::passed(stack, start, &own);
    (own, passed)
}

fn detail(report: &Report, failure: &Diagnosis) -> Option<String> {
    let assertion = pattern!(r"Assertion [`'‘](.{1,200}?)['’] failed");
    let process = failure.stack.and_then(|at| report.evidence.processes.get(at.process));
    let value = |fact: FactName, key: &str| process?.fact(fact)?.text(key);
    let cited = failure.evidence.iter().map(|cited| cited.text.as_str());
    let mut texts = value(FactName::AbortMessage, "text").into_iter().chain(cited);
    let condition = texts.find_map(|text| Some(assertion.captures(text)?[1].to_string()));
    condition.or_else(|| value(FactName::Exception, "type").map(calls::comparable))
}
