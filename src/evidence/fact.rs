//! Named findings that rules can ask for, and the lines that back them.

use litemap::LiteMap;
use serde::{Deserialize, Serialize, Serializer};

use super::named::named;
use super::omission::is_default;
use super::value::Value;

/// A line of a log, or a statement about a core or a live process.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Citation {
    pub source: String,
    /// Counts from 1 in the file as the user has it; `None` where the source is not text.
    pub line: Option<u64>,
    pub text: String,
}

impl Citation {
    pub fn new(source: &str, line: Option<u64>, text: impl Into<String>) -> Self {
        Citation { source: source.into(), line, text: text.into() }
    }
}

/// The `[[fact]]` tables in `rules/` list the names, and the values that each one has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fact {
    pub name: FactName,
    #[serde(serialize_with = "as_object")]
    pub values: LiteMap<String, Value>,
    /// The id of the thread that it is about.
    #[serde(skip_serializing_if = "is_default")]
    pub thread: Option<u64>,
    pub evidence: Vec<Citation>,
}

/// Left to itself, an empty `LiteMap` is written as a list.
fn as_object<S: Serializer>(values: &LiteMap<String, Value>, to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(values.iter())
}

impl Fact {
    pub fn new(name: FactName) -> Self {
        Fact { name, values: LiteMap::with_capacity(1), ..Fact::default() }
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.values.insert(key.into(), value.into());
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.set(key, value);
        self
    }

    /// Like [`Fact::with`], for a value that may be unknown.
    pub fn with_known(mut self, key: &str, value: Option<impl Into<Value>>) -> Self {
        self.values.extend(value.map(|value| (key.into(), value.into())));
        self
    }

    pub fn citing(mut self, citation: Citation) -> Self {
        self.evidence.push(citation);
        self
    }

    /// A value that is text, such as a name or a message.
    pub fn text(&self, key: &str) -> Option<&str> {
        match self.values.get(key)? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }
}

named! {
    /// One for each built-in `[[fact]]` table, in alphabetical order.
    FactName {
        AbortMessage = "abort-message",
        ChildProcess = "child-process",
        Crashed = "crashed",
        DeadlockedOn = "deadlocked-on",
        DefinedTwice = "defined-twice",
        Died = "died",
        Ended = "ended",
        EnteredAgain = "entered-again",
        Exception = "exception",
        FailedTask = "failed-task",
        FaultAddress = "fault-address",
        FaultAtEntry = "fault-at-entry",
        ForeignLibrary = "foreign-library",
        Instruction = "instruction",
        JobEnded = "job-ended",
        JvmCrash = "jvm-crash",
        LazyInterposer = "lazy-interposer",
        LeftEarly = "left-early",
        Loaded = "loaded",
        LoadedLibrary = "loaded-library",
        LockCycle = "lock-cycle",
        LockOwnerGone = "lock-owner-gone",
        LockOwnerWaits = "lock-owner-waits",
        LockStandstill = "lock-standstill",
        LoggedException = "logged-exception",
        MissingLibrary = "missing-library",
        MissingRank = "missing-rank",
        MissingVersion = "missing-version",
        Motionless = "motionless",
        MpiWait = "mpi-wait",
        NullArgument = "null-argument",
        OddCounter = "odd-counter",
        Operand = "operand",
        Pace = "pace",
        ParentWaits = "parent-waits",
        Paused = "paused",
        Peers = "peers",
        Preload = "preload",
        Preloaded = "preloaded",
        Progress = "progress",
        RanksApart = "ranks-apart",
        Recursion = "recursion",
        RequestedSize = "requested-size",
        ResizedVariable = "resized-variable",
        Running = "running",
        SanitizerError = "sanitizer-error",
        SignalUnknown = "signal-unknown",
        SplitVariable = "split-variable",
        Stance = "stance",
        Standstill = "standstill",
        StartedBy = "started-by",
        Straggler = "straggler",
        Telltale = "telltale",
        Traffic = "traffic",
        TwoMpiLibraries = "two-mpi-libraries",
        TwoVersions = "two-versions",
        UndefinedSymbol = "undefined-symbol",
        UnexportedVariable = "unexported-variable",
        UnusableLibrary = "unusable-library",
        UnverifiedProgram = "unverified-program",
        UnversionedLibrary = "unversioned-library",
        ValgrindError = "valgrind-error",
        Variable = "variable",
        VariableConstructedTwice = "variable-constructed-twice",
        WatchVerdict = "watch-verdict",
        Watched = "watched",
        Written = "written",
    }
}
