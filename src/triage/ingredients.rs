//! What identifies a failure, and the recipe that makes a signature and a fingerprint of it.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::calls::{self, Call};
use super::message::{Grain, normalised};
use crate::evidence::{Citation, Diagnosis, FactName, Frame, Language, Report, SignalName};
use crate::pattern::pattern;
use crate::rules::{RuleSet, Sorting};
use crate::secrets;
use crate::words::file_name;

/// Fewer would join all callers of a `die()`; more would part a bug by how it was reached.
pub const CALLS_COMPARED: usize = 3;
pub const UNKNOWN: &str = "unknown";
const RECIPE: u32 = 2;
const FINGERPRINT_BYTES: usize = 8;

/// Baselines store these, so they hold more than today's recipe uses.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Ingredients {
    /// `None` for the first.
    pub recipe: Option<u32>,
    pub cause: String,
    /// What the rules say of the cause.
    #[serde(skip)]
    pub sorting: Sorting,
    pub rule: String,
    pub signal: Option<SignalName>,
    /// The program's own, innermost first.
    pub frames: Vec<Call>,
    /// In a stack of Python's, the calls that a backtrace without its frames would start with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub native: Vec<Call>,
    /// Nearby functions that did not count as the program's.
    pub passed: Vec<String>,
    /// The type of an exception, or the condition of an assertion.
    pub detail: Option<String>,
    /// The function and file that a message names, where there is no stack.
    pub function: Option<String>,
    pub file: Option<String>,
    /// The cited lines, normalised; first the one that decided the cause.
    pub messages: Vec<String>,
    /// Only the first recipe has these: the last line that read as a complaint.
    pub last_words: Option<String>,
    /// The program's own words, normalised.
    pub message: Option<String>,
    /// The diagnosis's, where there are no such words and a launcher's line decided.
    pub title: Option<String>,
    /// The deciding line, normalised as finely as the message.
    pub line: Option<String>,
}

impl Ingredients {
    pub fn of(report: &Report, failure: &Diagnosis, rules: &RuleSet) -> Ingredients {
        let cause = failure.cause.as_deref().unwrap_or(UNKNOWN);
        let sorting = rules.sorting(cause);
        let thread = report.thread_of(failure).filter(|_| !sorting.external);
        let stack = thread.map_or(&[][..], |thread| &thread.frames);
        let (frames, passed) = identifying_calls(stack, failure, sorting);
        let blame = failure.blame.as_ref().filter(|_| frames.is_empty() && !sorting.external);
        // Baselines get committed, and normalising would leave a secret half there and hard to find.
        let plain = |text: &str, grain| normalised(&secrets::masked(text), &failure.hosts, grain);
        let fine = |text: &str| plain(text, Grain::Fine);
        let deciding = failure.evidence.first();
        // A shell's notice names the command that died, after the script's line and the pid.
        let notice = deciding.and_then(|cited| pattern!(r"line \d+: \d+ .*").find(&cited.text));
        let is_reported = notice.is_none() && deciding.is_none_or(|cited| is_report(report, cited));
        let message = words(failure, &frames, sorting).map(|text| fine(&text));
        Ingredients {
            recipe: Some(RECIPE),
            cause: cause.into(),
            sorting,
            rule: failure.rule.clone(),
            signal: failure.signal.clone(),
            native: calls::native(stack),
            passed,
            detail: detail(report, failure),
            function: blame.and_then(|blame| blame.function.as_deref()).map(calls::comparable),
            file: blame.and_then(|blame| Some(file_name(blame.file.as_deref()?).into())),
            messages: failure
                .evidence
                .iter()
                .map(|cited| plain(&cited.text, Grain::Coarse))
                .collect(),
            last_words: None,
            title: (is_reported && message.is_none()).then(|| fine(&failure.title)),
            line: notice.map(|it| it.as_str()).or(deciding.map(|it| &*it.text)).map(fine),
            message,
            frames,
        }
    }

    /// The cause, as coarsely as any kind of evidence can give it.
    pub fn family(&self) -> &str {
        let is_a_fault = self.sorting.memory_fault && !self.frames.is_empty();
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

    /// Only the innermost call counts without a name: offsets move with each build.
    fn compared(&self) -> impl Iterator<Item = &Call> {
        let counts = |(at, call): &(usize, &Call)| *at == 0 || call.function.is_some();
        self.frames.iter().enumerate().filter(counts).map(|(_, call)| call).take(CALLS_COMPARED)
    }

    /// What parts two failures with one stack.
    pub fn particulars(&self) -> impl Iterator<Item = &String> {
        self.detail.iter().chain(&self.message).filter(|_| !self.frames.is_empty())
    }

    /// What counts besides the family; `name` says how a call is written.
    fn parts(&self, name: impl Fn(&Call) -> String) -> Vec<String> {
        let Some(innermost) = self.frames.first() else {
            let said = self.message.as_ref().or(self.title.as_ref()).or(self.line.as_ref());
            let parts = [said, self.what(), self.file.as_ref()].into_iter().flatten();
            return parts.filter(|_| !self.sorting.one_bug).cloned().collect();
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

    /// `by_detail` parts two assertions, exceptions or messages of one function.
    pub fn fingerprint(&self, by_detail: bool) -> String {
        let parts = self.parts(|call| match (&call.function, call.site()) {
            (None, Some((module, offset))) => format!("{module}+{offset:x}"),
            _ => call.label(),
        });
        let particulars = self.particulars().filter(|_| by_detail || is_scripted(&self.frames));
        let mut hash = Sha256::new();
        for part in
            [self.family()].into_iter().chain(parts.iter().chain(particulars).map(String::as_str))
        {
            hash.update(part);
            hash.update([0]);
        }
        data_encoding::HEXLOWER.encode(&hash.finalize()[..FINGERPRINT_BYTES])
    }
}

/// An interpreter always prints an exception's type and message. A native backtrace may lack them.
fn is_scripted(calls: &[Call]) -> bool {
    calls.first().is_some_and(|call| call.language != Language::Native)
}

/// Whether the line is no program's own, but a launcher's or a scheduler's, or a statement of ours.
fn is_report(report: &Report, cited: &Citation) -> bool {
    let logs = report.evidence.logs.iter().filter(|log| log.source == cited.source);
    let mut lines = logs.flat_map(|log| &log.lines).filter(|line| Some(line.number) == cited.line);
    lines.all(|line| line.aside)
}

/// The program's words, as far as they tell this failure from another with the same calls.
fn words(failure: &Diagnosis, calls: &[Call], sorting: Sorting) -> Option<String> {
    let message = failure.message.as_deref();
    let text = match calls.first() {
        Some(_) if is_scripted(calls) => message.or(failure.evidence.first().map(|it| &*it.text)),
        Some(_) => message.filter(|_| sorting.deliberate),
        None => message.filter(|_| !sorting.one_bug),
    }?;
    // Where a function says which code failed, what the message quotes is mostly a run's data.
    let quotes_data = sorting.quotes_data && calls.first().is_some_and(|call| !call.is_entry());
    let unquoted =
        || pattern!(r#"(^|[ (\[])(?:'[^']*'|"[^"]*")"#).replace_all(text, "$1'*'").into();
    Some(if quotes_data { unquoted() } else { text.into() })
}

fn identifying_calls(
    stack: &[Frame],
    failure: &Diagnosis,
    sorting: Sorting,
) -> (Vec<Call>, Vec<String>) {
    // Without a blame, the stack is a bystander's.
    let first_own = || stack.iter().position(|frame| frame.own).filter(|_| failure.blame.is_some());
    let Some(start) = failure.blamed_frame().or_else(first_own) else { return Default::default() };
    let (cycle, is_endless) = calls::cycle(stack);
    let is_runaway = sorting.runaway || is_endless && sorting.unspecific;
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
