//! Puts together what gdb shows of one process at one stop, however often it shows each thread.

use foldhash::HashMap;

use super::frame::Printed;
use super::thread::{Shown, ThreadName, is_same};
use crate::evidence::{Citation, Fact, FactName, Process, Signal, Thread};
use crate::text::readers::disassembly::Disassembly;
use crate::text::readers::draft::Draft;
use crate::text::readers::format::Row;
use crate::text::readers::found::MOST_THREADS;
use crate::text::readers::operands::{self, Scene};
use crate::text::readers::syntax::number_after;
use crate::text::readers::{platform, signals};
use crate::words::first_word;

const MOST_LISTED: usize = 256;

#[derive(Default)]
pub struct Session {
    pub draft: Draft,
    pub is_core: bool,
    pub shown: Vec<Shown>,
    /// How many mutexes were printed. Each is looked for in every thread.
    pub mutexes: usize,
    pub disassembly: Disassembly,
    /// The source lines that it showed, each with its number.
    listed: Vec<(u32, Citation)>,
    /// Where each of gdb's thread numbers stands in `shown`.
    numbered: HashMap<u32, usize>,
    /// The stack that the next frame continues.
    current: Option<usize>,
    heading: Option<ThreadName>,
    selected: ThreadName,
    /// The thread that was selected when the process stopped.
    stopped: ThreadName,
    has_stopped: bool,
    pub awaits_stop_frame: bool,
    /// A fault that the program's handler was let through to, before the signal that ended it.
    earlier_signal: Option<Signal>,
    lowest_id: Option<u32>,
}

impl Session {
    pub fn new(draft: Draft) -> Self {
        Session { draft, ..Session::default() }
    }

    /// The same process at a later stop.
    pub fn successor(&self, row: &Row) -> Session {
        let mut next = Session::new(Draft::open(row));
        let (old, new) = (&self.draft.process, &mut next.draft.process);
        (new.pid, new.rank, new.host) = (old.pid, old.rank, old.host.clone());
        (new.arch, new.os, new.program) = (old.arch.clone(), old.os.clone(), old.program.clone());
        next
    }

    pub fn forget_process(&mut self) {
        self.draft.process.pid = None;
    }

    pub fn name_program(&mut self, command: &str) {
        let program = first_word(command).trim_end_matches("'.");
        self.draft.process.program = Some(program.into()).filter(|_| !program.is_empty());
    }

    pub fn has_stacks(&self) -> bool {
        self.shown.iter().any(|shown| shown.stack.depth() > 1)
    }

    pub fn has_shown(&self) -> bool {
        !self.shown.is_empty() || self.draft.process.signal.is_some()
    }

    pub fn list(&mut self, line: u32, row: &Row) {
        if self.listed.len() < MOST_LISTED {
            self.listed.push((line, row.citation()));
        }
    }

    pub fn see_thread(&mut self, id: u32) {
        self.lowest_id = Some(self.lowest_id.map_or(id, |lowest| lowest.min(id)));
    }

    pub fn stop(&mut self, row: &Row, signal: Option<Signal>) {
        self.shown.clear();
        self.numbered.clear();
        self.current = None;
        self.draft.process.span = Some((row.number, row.number));
        self.has_stopped = true;
        self.awaits_stop_frame = !row.text.contains("terminated");
        if let Some(number) = number_after(&row.text, "Thread ") {
            self.selected = ThreadName { number: Some(number), ..ThreadName::default() };
        }
        self.stopped = self.selected.clone();
        if signal.is_some() {
            self.draft.cite(row);
        }
        let earlier = std::mem::replace(&mut self.draft.process.signal, signal);
        self.earlier_signal = earlier.filter(Signal::is_failure);
    }

    /// Takes a signal from outside the session, unless gdb named one or looked at a live process.
    pub fn presume(&mut self, signal: Signal, citation: Citation) {
        let process = &mut self.draft.process;
        if process.signal.is_none() && process.pid.is_none() && !self.has_stopped {
            process.signal = Some(signal);
            process.evidence.push(citation);
        }
    }

    /// `[Switching to Thread 0x7f (LWP 9)]` and `[Current thread is 1 (…)]` come with a stop;
    /// `[Switching to thread 2 (…)]` answers the user's `thread 2`.
    pub fn select(&mut self, text: &str) {
        let by_user = text.starts_with("[Switching to thread ") && text.contains('(');
        let number = number_after(text, "to thread ").or(number_after(text, "thread is "));
        self.selected = ThreadName { number, id: number_after(text, "LWP "), name: None };
        if !by_user {
            self.stopped = self.selected.clone();
            // gdb names a core's thread only after it has printed that thread's first frame.
            if let [only] = self.shown.as_mut_slice() {
                only.who = self.selected.clone();
                self.numbered.extend(number.zip(Some(0)));
            }
        }
    }

    /// Whether this heading belongs to the next process of a script that prints many.
    pub fn has_another_thread_like(&self, name: &ThreadName) -> bool {
        let namesake = name.number.and_then(|number| self.shown.get(*self.numbered.get(&number)?));
        // `thread apply all` counts down to 1.
        let last = self.current.and_then(|at| self.shown.get(at)).and_then(|last| last.who.number);
        let has_finished = last == Some(1) && (self.numbered.len() > 1 || name.number > Some(2));
        match namesake {
            Some(shown) => !shown.who.matches(name),
            None => has_finished && self.draft.process.signal.is_none(),
        }
    }

    pub fn next_thread(&mut self, name: ThreadName) {
        self.heading = Some(name);
    }

    /// Whether a second stack without a heading differs from the first.
    pub fn is_of_another_process(&self, number: Option<u64>, printed: &Printed) -> bool {
        let process = &self.draft.process;
        if number != Some(0) || self.heading.is_some() || process.signal.is_some() {
            return false;
        }
        let known = self.shown.iter().find(|shown| shown.who.matches(&self.selected));
        match known.map(|shown| shown.stack.innermost()) {
            Some([first, _, ..]) => process.pid.is_none() || !is_same(first, &printed.frame),
            _ => false,
        }
    }

    pub fn frame(&mut self, row: &Row, number: Option<u64>, printed: Printed) {
        self.awaits_stop_frame = false;
        self.draft.take(row);
        let number = number.unwrap_or(0);
        if number == 0 || self.heading.is_some() || self.current.is_none() {
            self.begin_stack();
        }
        let numbering = platform::numbering(&self.draft.process);
        let Some(shown) = self.current() else { return };
        if let Some(gap) = number.checked_sub(shown.stack.depth()) {
            shown.skip(gap);
            shown.push(row, printed, numbering);
        }
    }

    /// A thread that is shown again replaces what was known of it.
    fn begin_stack(&mut self) {
        let known = match &self.heading {
            Some(name) => name.number.and_then(|number| self.numbered.get(&number).copied()),
            None => self.shown.iter().position(|shown| shown.who.matches(&self.selected)),
        };
        let who = self.heading.take().unwrap_or_else(|| self.selected.clone());
        let at = known.unwrap_or(self.shown.len());
        self.current = Some(at);
        if at > MOST_THREADS {
            return;
        }
        self.numbered.extend(who.number.zip(Some(at)));
        let shown = Shown::of(who);
        match self.shown.get_mut(at) {
            Some(old) => *old = shown,
            None => self.shown.push(shown),
        }
    }

    pub fn current(&mut self) -> Option<&mut Shown> {
        self.shown.get_mut(self.current?)
    }

    pub fn selected(&mut self) -> Option<&mut Shown> {
        let only = self.shown.len() == 1;
        self.shown.iter_mut().find(|shown| only || shown.who.matches(&self.selected))
    }

    /// `bt` before or after `thread apply all bt` shows the stopped thread twice.
    fn merge_unnamed(&mut self) {
        let is_unnamed = |shown: &Shown| shown.who.number.is_none();
        let Some(at) = self.shown.iter().position(is_unnamed) else { return };
        let unnamed = &self.shown[at];
        let twins = self.shown.iter().filter(|other| !is_unnamed(other) && other.is_twin(unnamed));
        if let Some(twin) = twins.min_by_key(|twin| twin.who.number) {
            if unnamed.who.matches(&self.stopped) {
                self.stopped = twin.who.clone();
            }
            self.shown.remove(at);
        }
    }

    fn failed_thread(&self) -> Option<usize> {
        let position = |test: &dyn Fn(&Shown) -> bool| self.shown.iter().position(test);
        let is_in_handler =
            |shown: &Shown| shown.stack.innermost().iter().any(|frame| frame.interrupted);
        let stopped = || {
            // A handler that starts gdb on its own process has the fault in its stack.
            (if self.has_stopped { None } else { position(&is_in_handler) })
                .or_else(|| position(&|shown| shown.who.matches(&self.stopped)))
                .or_else(|| position(&|shown| shown.who.number == Some(1)))
                .or((!self.shown.is_empty()).then_some(0))
        };
        match &self.draft.process.signal {
            Some(signal) if signal.is_failure() => stopped(),
            _ => position(&|shown| signals::handles_fault(shown.stack.innermost())),
        }
    }

    pub fn finish(mut self) -> Process {
        self.merge_unnamed();
        let failed = self.failed_thread();
        let mut process = self.draft.process;
        let first = self.shown.iter().find(|shown| shown.who.number == Some(1));
        let main = first.and_then(|shown| u32::try_from(shown.who.id?).ok());
        // A core's first thread is the one that failed. Solaris counts a process's LWPs from 1.
        let pid = if self.is_core { self.lowest_id } else { main };
        process.pid = process.pid.or(pid.filter(|pid| *pid > 1));
        process.arch = process.arch.or(self.disassembly.cpu().map(Into::into));
        if self.has_stopped && process.signal.is_none() {
            process.facts.push(Fact::new(FactName::Paused));
        }
        let may_have_failed = self.shown.len() == 1
            && !self.has_stopped
            && process.pid.is_none()
            && process.rank.is_none();
        for (at, shown) in self.shown.into_iter().enumerate() {
            let Shown { who, stack, thread, calls, .. } = shown;
            let crashed = Some(at) == failed;
            let thread = Thread { id: who.id, name: who.name, crashed, ..thread };
            let mut thread = stack.into_thread(thread);
            if crashed
                && let Some(frame) = thread.frames.iter_mut().rfind(|frame| frame.interrupted)
            {
                frame.signal = self.earlier_signal.take().map(Box::new).or(frame.signal.take());
            }
            let stopped = thread.frames.iter().rfind(|it| it.interrupted).or(thread.frames.first());
            let statement = stopped.and_then(|frame| operands::statement(&self.listed, frame));
            process.threads.push(thread);
            if crashed || may_have_failed {
                let scene =
                    Scene { calls: &calls, statement, disassembly: Some(&self.disassembly) };
                scene.describe(&mut process);
            }
        }
        if process.threads.is_empty() && process.signal.as_ref().is_some_and(Signal::is_failure) {
            process.threads.push(Thread { crashed: true, ..Thread::default() });
        }
        process
    }
}
