//! Reduces a stack to the calls that identify a bug, whichever tool printed it.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::evidence::{Address, ClassRole as Is, Cycle, Frame, Language};
use crate::names;
use crate::words::file_name;

/// More are stored than are compared, for the sake of later recipes.
const MOST_CALLS: usize = 8;
const MOST_PASSED: usize = 16;
const LONGEST_NAME: usize = 300;

/// Modules are loaded at multiples of this, so an address keeps its low bits.
const PAGE_BYTES: u64 = 4096;
const MAIN: &str = "main";
/// What compilers add to the name of a function for the body of its parallel region.
const OUTLINED: [&str; 3] = ["._omp_fn", ".omp_outlined", ".extracted"];

/// One of the program's own frames. Paths are cut to their file names.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    pub function: Option<String>,
    pub file: Option<String>,
    pub module: Option<String>,
    /// The offset in the module or, failing that, in the page.
    pub offset: Option<Address>,
    /// Inlined or left by a tail call, so that only debug information shows it.
    pub inlined: bool,
    #[serde(skip)]
    pub language: Language,
}

impl Call {
    fn of(frame: &Frame) -> Call {
        let in_page = frame.pc.map(|pc| Address(pc.0 % PAGE_BYTES));
        Call {
            function: frame.function.as_deref().map(comparable),
            file: frame.file.as_deref().map(|path| file_name(path).into()),
            module: frame.module_name().map(String::from),
            offset: frame.offset.or(in_page),
            inlined: frame.inlined || frame.tail_call,
            language: frame.language,
        }
    }

    /// Every program has these, so the name says nothing without the file.
    pub fn is_entry(&self) -> bool {
        matches!(self.function.as_deref(), Some(MAIN | "<module>"))
    }

    /// Baselines store no language.
    pub fn is_python(&self) -> bool {
        self.language == Language::Python
            || self.file.as_ref().is_some_and(|it| it.ends_with(".py"))
    }

    /// Where the call is, to the extent that all tools and load addresses agree.
    pub fn site(&self) -> Option<(&str, u64)> {
        Some((self.module.as_deref()?, self.offset?.0 % PAGE_BYTES))
    }

    pub fn label(&self) -> String {
        let module = self.module.as_deref().or(self.file.as_deref()).unwrap_or("??");
        match (&self.function, self.offset) {
            (Some(function), _) => function.clone(),
            (None, Some(offset)) => format!("{module}+{offset}"),
            (None, None) => module.into(),
        }
    }
}

/// A function's name without what differs between tools and builds.
pub fn comparable(function: &str) -> String {
    let start: String = function.chars().take(LONGEST_NAME * 8).collect();
    let name = names::bare(&start);
    let name = OUTLINED.iter().fold(&*name, |name, mark| name.split(mark).next().unwrap_or(name));
    match name {
        "MAIN__" | "MAIN_" => MAIN.into(),
        // gdb does not qualify a lambda, and others number it.
        _ if name.contains("lambda") && name.contains("operator()") => "operator()".into(),
        _ => name.chars().take(LONGEST_NAME).collect(),
    }
}

/// The program's own calls from `start` outwards, each function once, so that the depth of a
/// recursion does not count.
pub fn own(frames: &[Frame], start: usize) -> Vec<Call> {
    let mut calls: Vec<Call> = Vec::new();
    for (at, frame) in frames.iter().enumerate().skip(start) {
        let name = frame.function.as_deref().unwrap_or_default();
        if calls.len() == MOST_CALLS {
            break;
        }
        // The blamed frame counts even in a library: there the stack has no other.
        if frame.is_guess() || !(frame.own || at == start) {
            continue;
        }
        let call = Call::of(frame);
        let is_last = call.function.as_deref() == Some(MAIN)
            // What lies beyond a parallel region depends on which thread ran it.
            || OUTLINED.iter().any(|mark| name.contains(mark));
        match calls.iter_mut().find(|earlier| earlier.label() == call.label()) {
            Some(earlier) => earlier.inlined &= call.inlined,
            None => calls.push(call),
        }
        if is_last {
            break;
        }
    }
    calls
}

/// Of a stack with Python's frames, the native calls that would identify it without them: those of
/// libraries, up to the program's first or to a guess.
pub fn native(frames: &[Frame]) -> Vec<Call> {
    if !frames.iter().any(|frame| Is::Python.has(frame)) {
        return Vec::new();
    }
    let counts =
        |frame: &&Frame| ![Is::Python, Is::Runtime, Is::Handler].iter().any(|it| it.has(frame));
    let mut is_past_own = false;
    let calls = frames
        .iter()
        .filter(counts)
        .take_while(|frame| !frame.is_guess() && !std::mem::replace(&mut is_past_own, frame.own));
    let is_placed = |frame: &&Frame| frame.own || Is::Library.has(frame);
    calls.filter(is_placed).take(MOST_CALLS).map(Call::of).collect()
}

/// The functions of a recursion, by name, since a stack runs out anywhere in the cycle or in a
/// leaf. Also says whether the stack ends inside the cycle.
pub fn cycle(frames: &[Frame]) -> (Vec<Call>, bool) {
    let own: Vec<Call> = frames.iter().filter(|frame| frame.own).map(Call::of).collect();
    let mut turns = HashMap::<String, (usize, &Call)>::default();
    for call in &own {
        turns.entry(call.label()).or_insert((0, call)).0 += 1;
    }
    // A leaf can be inlined into a few of the turns only at the top, so it stays below the count.
    turns.retain(|_, (count, _)| *count >= Cycle::FEWEST_TURNS);
    let is_endless = own.last().is_some_and(|last| turns.contains_key(&last.label()));
    let mut calls: Vec<Call> = turns.into_values().map(|(_, call)| call.clone()).collect();
    calls.sort();
    calls.truncate(MOST_CALLS);
    (calls, is_endless)
}

/// The innermost functions that did not count as the program's.
pub fn passed(frames: &[Frame], start: usize, counted: &[Call]) -> Vec<String> {
    let near = frames.iter().skip(start.saturating_sub(MOST_PASSED / 2)).take(MOST_PASSED);
    let mut names: Vec<String> = near
        .filter_map(|frame| frame.function.as_deref().filter(|_| !frame.own).map(comparable))
        .filter(|name| counted.iter().all(|call| call.function.as_ref() != Some(name)))
        .collect();
    names.sort();
    names.dedup();
    names
}
