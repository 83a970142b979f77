//! Builds the small processes that the tests of facts look at.

use std::sync::LazyLock;

use crate::evidence::{Evidence, Fact, FactName, Frame, Process, Thread};
use crate::rules::{self, RuleSet};

/// From `function` or `function:module` words, innermost first.
pub fn thread(id: u64, stack: &str) -> Thread {
    let frame = |word: &str| {
        let (function, module) = word.split_once(':').unwrap_or((word, "solver"));
        Frame { function: Some(function.into()), module: Some(module.into()), ..Frame::default() }
    };
    Thread {
        id: Some(id),
        frames: stack.split_whitespace().map(frame).collect(),
        ..Thread::default()
    }
}

pub fn process(threads: impl Into<Vec<Thread>>) -> Process {
    Process { threads: threads.into(), ..Process::default() }
}

pub fn rank(rank: u32, stack: &str) -> Process {
    Process { rank: Some(rank), ..process([thread(1, stack)]) }
}

/// With their marks and facts, by the built-in classes.
pub fn examined(processes: impl Into<Vec<Process>>) -> Vec<Process> {
    static RULES: LazyLock<RuleSet> = LazyLock::new(|| rules::load(&[]).unwrap());
    let mut evidence = Evidence { processes: processes.into(), ..Evidence::default() };
    super::add(&mut evidence, &RULES);
    evidence.processes
}

/// One value of the first fact of that name.
pub fn value(processes: impl Into<Vec<Process>>, name: FactName, key: &str) -> Option<String> {
    let mut facts = examined(processes).into_iter().flat_map(|process| process.facts);
    facts
        .find(|fact: &Fact| fact.name == name)
        .map(|fact| fact.values.get(key).unwrap().to_string())
}
