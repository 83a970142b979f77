//! A report and its stacks while they are being read.

use std::collections::VecDeque;

use super::format::{Mark, Row};
use super::found::MOST_THREADS;
use crate::evidence::{Frame, Process, Thread};

/// How many of a report's lines are kept as saying how it ended.
const MOST_CITED: usize = 6;

/// Collects frames, innermost first, and forgets the middle of a very deep stack.
#[derive(Default)]
pub struct Stack {
    inner: Vec<Frame>,
    outer: VecDeque<Frame>,
    omitted: u64,
    omitted_at: Option<usize>,
}

impl Stack {
    pub fn push(&mut self, frame: Frame) {
        if self.inner.len() < Thread::INNERMOST_KEPT {
            return self.inner.push(frame);
        }
        self.outer.push_back(frame);
        if self.outer.len() > Thread::OUTERMOST_KEPT {
            self.outer.pop_front();
            self.skip(1);
        }
    }

    /// Counts frames that the text leaves out at this point.
    pub fn skip(&mut self, count: u64) {
        if count > 0 {
            self.omitted = self.omitted.saturating_add(count);
            self.omitted_at = Some(self.inner.len());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.inner.is_empty()
    }

    /// How many frames deep it is so far, with those left out.
    pub fn depth(&self) -> u64 {
        self.omitted.saturating_add((self.inner.len() + self.outer.len()) as u64)
    }

    pub fn innermost(&self) -> &[Frame] {
        &self.inner
    }

    pub fn last_mut(&mut self) -> Option<&mut Frame> {
        self.outer.back_mut().or(self.inner.last_mut())
    }

    /// For tools that print the outermost frame first.
    pub fn reversed(self) -> Stack {
        let omitted = self.omitted;
        let mut stack: Stack = self.outer.into_iter().rev().collect();
        stack.skip(omitted);
        self.inner.into_iter().rev().for_each(|frame| stack.push(frame));
        stack
    }

    pub fn into_thread(mut self, thread: Thread) -> Thread {
        self.inner.extend(self.outer);
        self.inner.shrink_to_fit();
        let (frames_omitted, omitted_at) = (self.omitted, self.omitted_at);
        Thread { frames: self.inner, frames_omitted, omitted_at, ..thread }
    }
}

impl FromIterator<Frame> for Stack {
    fn from_iter<T: IntoIterator<Item = Frame>>(frames: T) -> Self {
        let mut stack = Stack::default();
        frames.into_iter().for_each(|frame| stack.push(frame));
        stack
    }
}

/// A process, and the thread whose frames come next.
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
        Draft { process, thread: Thread::default(), stack: Stack::default() }
    }

    /// A report of a failure that this line announces.
    pub fn failure(row: &Row) -> Self {
        let mut draft = Draft::open(row);
        draft.thread.crashed = true;
        draft.cite(row);
        draft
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
        let has_room = self.process.threads.len() < MOST_THREADS;
        if has_room && (thread.crashed || !stack.is_empty()) {
            self.process.threads.push(stack.into_thread(thread));
        }
    }

    pub fn finish(mut self) -> Process {
        self.next_thread(Thread::default());
        self.process
    }
}
