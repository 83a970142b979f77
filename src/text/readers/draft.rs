//! A report and its stacks while they are being read.

use super::format::{Mark, Row};
use super::found::MOST_THREADS;
use crate::evidence::{Ends, Frame, Process, Signal, Thread};

/// How many of a report's lines are kept as saying how it ended.
const MOST_CITED: usize = 6;

/// Innermost first.
pub type Stack = Ends<Frame>;

/// A process, and the thread whose frames come next.
#[derive(Default)]
pub struct Draft {
    pub process: Process,
    pub thread: Thread,
    pub stack: Stack,
}

impl Draft {
    /// A report that starts at this line, from whoever printed the line.
    pub fn open(row: &Row) -> Self {
        let process = Process {
            source: row.source.into(),
            rank: row.rank,
            host: row.host.clone(),
            pid: row.pid,
            span: Some((row.number, row.number)),
            ..Process::default()
        };
        Draft { process, ..Draft::default() }
    }

    /// A report of a failure that this line announces.
    pub fn failure(row: &Row) -> Self {
        let mut draft = Draft::open(row).signalled(None);
        draft.cite(row);
        draft
    }

    /// The signal that the report is about. Without one, the report itself shows a failure.
    pub fn signalled(mut self, signal: Option<Signal>) -> Self {
        self.thread.crashed = signal.as_ref().is_none_or(Signal::is_failure);
        self.process.signal = signal;
        self
    }

    pub fn take(&mut self, row: &Row) {
        row.mark(Mark::Taken);
        if let Some((first, last)) = &mut self.process.span {
            (*first, *last) = (row.number.min(*first), row.number.max(*last));
        }
    }

    /// Takes a line that says how the process ended.
    pub fn cite(&mut self, row: &Row) {
        self.take(row);
        if self.process.evidence.len() < MOST_CITED {
            self.process.evidence.push(row.citation());
        }
    }

    pub fn push(&mut self, row: &Row, frame: Frame) {
        self.take(row);
        self.stack.push(Frame { log_line: Some(row.number), ..frame });
    }

    /// Ends the current thread, which is kept if it has frames or crashed.
    pub fn next_thread(&mut self, next: Thread) {
        let thread = std::mem::replace(&mut self.thread, next);
        let stack = std::mem::take(&mut self.stack);
        let has_room = self.process.threads.len() <= MOST_THREADS;
        if has_room && (thread.crashed || !stack.is_empty()) {
            self.process.threads.push(stack.into_thread(thread));
        }
    }

    pub fn finish(mut self) -> Process {
        self.next_thread(Thread::default());
        self.process
    }
}
