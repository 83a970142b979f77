//! Collects what the readers find in one log, sharing the names that ranks repeat.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{platform, signals};
use crate::evidence::{
    ClassCache, ClassRole, Classifier, Evidence, Fact, Frame, Language, Named, Process, Warning,
    WarningCode,
};
use crate::names::{demangle, without_parameters};
use crate::text::vocabulary::Vocabulary;

/// Reports past either limit are left out, with a warning.
const MOST_PROCESSES: usize = 200_000;
const MOST_FRAMES: usize = 3_000_000;

/// Later threads of one process are left out. A reader hands in one more, to show that there were any.
pub const MOST_THREADS: usize = 4096;

/// A longer name is cut short.
const LONGEST_NAME: usize = 16 << 10;

/// What tools print in place of a name.
const UNKNOWN: &[&str] = &["", "?", "??", "???", "Unknown", "<null>", "????????", "<unknown>"];

pub struct Found<'a> {
    source: String,
    pub classes: ClassCache<'a>,
    pub known: &'a Vocabulary,
    pub processes: Vec<Process>,
    pub facts: Vec<Fact>,
    frames: usize,
    /// Later reports are left out.
    pub is_full: bool,
    has_too_many_threads: bool,
    /// An accounting listing was longer than its limit.
    pub has_too_many_records: bool,
    names: HashSet<Arc<str>>,
    functions: HashMap<Box<str>, Option<Arc<str>>>,
}

impl<'a> Found<'a> {
    pub fn new(source: &str, classifier: &'a dyn Classifier, known: &'a Vocabulary) -> Self {
        Found {
            source: source.into(),
            classes: ClassCache::new(classifier),
            known,
            processes: Vec::new(),
            facts: Vec::new(),
            frames: 0,
            is_full: false,
            has_too_many_threads: false,
            has_too_many_records: false,
            names: HashSet::default(),
            functions: HashMap::default(),
        }
    }

    /// A path, or any name that needs no cleaning.
    pub fn name(&mut self, text: &str) -> Option<Arc<str>> {
        if let Some(name) = self.names.get(text) {
            return Some(name.clone());
        }
        if UNKNOWN.contains(&text) {
            return None;
        }
        let name: Arc<str> = text.get(..text.floor_char_boundary(LONGEST_NAME))?.into();
        self.names.insert(name.clone());
        Some(name)
    }

    /// A native function as any tool prints it: mangled or not, with parameters or without.
    pub fn function(&mut self, printed: &str) -> Option<Arc<str>> {
        let printed = printed.get(..printed.floor_char_boundary(LONGEST_NAME))?;
        if let Some(function) = self.functions.get(printed) {
            return function.clone();
        }
        let function = self.name(&demangle(without_return_type(without_parameters(printed))));
        self.functions.insert(printed.into(), function.clone());
        function
    }

    pub fn is_runtime(&mut self, frame: &Frame) -> bool {
        let names = [Named::Function, Named::Module, Named::File];
        names.into_iter().any(|named| ClassRole::Runtime.is_in(self.classes.by(named, frame)))
    }

    /// Line 0 is how tools say that they know none.
    pub fn locate(&mut self, frame: &mut Frame, place: Option<(&str, u32)>) {
        if let Some((file, line)) = place {
            frame.file = self.name(file);
            frame.line = Some(line).filter(|line| *line > 0 && frame.file.is_some());
        }
    }

    /// A native frame that is known by its function and its place.
    pub fn frame(&mut self, function: &str, place: Option<(&str, u32)>) -> Frame {
        let mut frame = Frame { function: self.function(function), ..Frame::default() };
        self.locate(&mut frame, place);
        frame
    }

    /// An interpreter's frame, whose function needs no cleaning.
    pub fn frame_in(
        &mut self,
        language: Language,
        function: &str,
        place: Option<(&str, u32)>,
    ) -> Frame {
        let mut frame = Frame { function: self.name(function), language, ..Frame::default() };
        self.locate(&mut frame, place);
        frame
    }

    /// Adds a report whose frames a debugger named, signal trampolines among them.
    pub fn add_named(&mut self, report: Option<Process>) {
        let Some(mut process) = report else { return };
        signals::mark_below_trampolines(&mut process.threads, &mut self.classes);
        self.add(process);
    }

    /// `fill (grid.c:12)`, for the frame that freed or allocated a block, unless it is a runtime's.
    pub fn caller(&mut self, frame: &Frame) -> Option<String> {
        let classes = self.classes.by(Named::Function, frame);
        let at = frame.place().map(|place| format!(" ({place})")).unwrap_or_default();
        (!ClassRole::Runtime.is_in(classes)).then(|| frame.label() + &at)
    }

    /// Completes a report with what its parts imply. One that shows nothing is dropped.
    pub fn add(&mut self, mut process: Process) {
        if process.threads.is_empty() && process.signal.is_none() {
            return;
        }
        self.frames += process.threads.iter().map(|thread| thread.frames.len()).sum::<usize>();
        if self.processes.len() >= MOST_PROCESSES || self.frames > MOST_FRAMES {
            self.is_full = true;
            return;
        }
        self.has_too_many_threads |= process.threads.len() > MOST_THREADS;
        process.threads.truncate(MOST_THREADS);
        if process.signal.is_some()
            || process.threads.iter().flat_map(|it| &it.frames).any(|it| it.signal.is_some())
        {
            platform::learn_from_modules(&mut process);
        }
        signals::settle(&mut process, &mut self.classes);
        process.threads.iter_mut().for_each(|thread| thread.frames.shrink_to_fit());
        process.threads.shrink_to_fit();
        process.facts.shrink_to_fit();
        process.evidence.shrink_to_fit();
        self.processes.push(process);
    }

    pub fn into_evidence(mut self) -> Evidence {
        self.processes.sort_by_key(|process| process.span);
        platform::share(&mut self.processes);
        let mut warnings = Vec::new();
        if self.is_full || self.has_too_many_threads {
            let message = format!(
                "some stacks were left out: a log gives at most {MOST_PROCESSES} processes, \
                 {MOST_THREADS} threads of each and {MOST_FRAMES} frames"
            );
            warnings.push(Warning::new(WarningCode::StacksTruncated, &self.source, message));
        }
        if self.has_too_many_records {
            let message = "it has too many accounting records; later ones were not read";
            warnings.push(Warning::new(WarningCode::Limit, &self.source, message));
        }
        Evidence { processes: self.processes, facts: self.facts, warnings, logs: Vec::new() }
    }
}

/// A demangled template function starts with its return type: `void grid::fill<int>`.
fn without_return_type(name: &str) -> &str {
    let mut depth = 0usize;
    let mut start = 0;
    let end = name.find("operator").unwrap_or(name.len());
    for (at, byte) in name.bytes().enumerate().take(end) {
        match byte {
            b'<' | b'(' | b'[' | b'{' => depth += 1,
            b'>' | b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            b' ' | b'*' if depth == 0 && !name[at..].starts_with(" const") => start = at + 1,
            _ => {}
        }
    }
    match name.get(start..).map(|rest| rest.trim_start_matches(['*', '&'])) {
        Some(rest) if rest.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '(') => rest,
        _ => name,
    }
}
