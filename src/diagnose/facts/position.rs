//! Where each rank of a job stands: in which MPI call, called from where, and whether it moves.

use std::collections::BTreeMap;

use crate::diagnose::blame::{blamed_frame, principal_thread, working_thread};
use crate::evidence::{Blocked, ClassRole as Is, Frame, Process, Thread};
use crate::names;

pub struct Position<'a> {
    /// An index into the job's processes.
    pub index: usize,
    pub process: &'a Process,
    pub thread: &'a Thread,
    /// The outermost MPI call, as an index into the thread's frames.
    pub call: Option<usize>,
}

impl<'a> Position<'a> {
    fn of(index: usize, process: &'a Process) -> Option<Self> {
        let thread = process.threads.get(principal_thread(process)?)?;
        Some(Position { index, process, thread, call: outermost_call(&thread.frames) })
    }

    pub fn is_in(&self, class: Is) -> bool {
        self.call.is_some_and(|at| class.has(&self.thread.frames[at]))
    }

    /// In a call that only another rank can end.
    pub fn is_waiting(&self) -> bool {
        // A rank that is stopped, or stuck in the kernel, holds the others up wherever it is.
        let is_held = |blocked: &Blocked| blocked.stopped || blocked.uninterruptible;
        self.call.is_some()
            && !self.is_in(Is::MpiWork)
            && !self.thread.blocked.as_deref().is_some_and(is_held)
    }

    pub fn call_name(&self) -> Option<String> {
        Some(call_name(&self.thread.frames[self.call?]))
    }

    /// The program's own frame that made the call, as an index.
    pub fn caller(&self) -> Option<usize> {
        let frames = &self.thread.frames;
        match self.call {
            Some(call) => (call..frames.len()).find(|at| frames[*at].own),
            None => blamed_frame(frames),
        }
    }

    /// `None` with only one sample.
    pub fn has_moved(&self) -> Option<bool> {
        let earlier = self.process.samples.iter().filter_map(|sample| {
            sample.threads.get(working_thread(&sample.threads, self.process.pid)?)
        });
        has_moved(self.thread, earlier)
    }
}

/// `None` with no earlier look at it.
pub fn has_moved<'a>(now: &Thread, earlier: impl Iterator<Item = &'a Thread>) -> Option<bool> {
    let differs = |thread| !path(thread).eq(path(now)) || has_looped(thread);
    earlier.map(differs).reduce(|a, b| a || b).map(|moved| moved || has_looped(now))
}

/// Whether the call that the program made last is of this class.
pub fn is_in(thread: &Thread, class: Is) -> bool {
    thread.frames.iter().take_while(|frame| !frame.own).any(|frame| class.has(frame))
}

/// The call in which a thread waits: in MPI, or asleep.
pub fn sleeping_call(thread: &Thread) -> Option<String> {
    if let Some(at) = outermost_call(&thread.frames) {
        return Some(call_name(&thread.frames[at]));
    }
    let syscall = thread.blocked.as_ref().and_then(|blocked| blocked.syscall.clone());
    let is_asleep = is_in(thread, Is::Waiting) || is_in(thread, Is::LockWait);
    let called = thread.frames.iter().take_while(|frame| !frame.own);
    let called = called
        .filter(|frame| !Is::Entry.has(frame))
        .filter_map(|frame| frame.function.as_deref())
        .last();
    syscall.or(called
        .filter(|_| is_asleep)
        .map(|name| names::bare(name).trim_start_matches("IO_").into()))
}

/// Where a thread runs, if that is a place in which the holder of a lock may never come back.
pub fn context(thread: &Thread) -> Option<&'static str> {
    thread.frames.iter().skip(1).find_map(|frame| match () {
        () if frame.interrupted || Is::Trampoline.has(frame) => Some("handler"),
        () if Is::Fork.has(frame) => Some("fork"),
        () => Is::ForkedChild.has(frame).then_some("child"),
    })
}

/// The variables of the callers changed, which they cannot while one call lasts.
fn has_looped(thread: &Thread) -> bool {
    let frames = &thread.frames;
    let callers = match outermost_call(frames) {
        // A loop that polls may count its tries.
        Some(call) if Is::MpiPoll.has(&frames[call]) => {
            return false;
        }
        Some(call) => call + 1,
        None => frames.iter().position(|frame| frame.own).unwrap_or(1),
    };
    frames.iter().skip(callers).any(|frame| frame.changed)
}

pub fn outermost_call(frames: &[Frame]) -> Option<usize> {
    frames.iter().rposition(|frame| Is::MpiCall.has(frame))
}

pub fn call_name(frame: &Frame) -> String {
    let name = names::bare(&frame.label()).into_owned();
    names::mpi_call(&name).unwrap_or(name)
}

/// What must change for a rank to count as moving: its chain of own calls. A rank that spins
/// inside one function, or inside one MPI call, has not moved.
fn path(thread: &Thread) -> impl Iterator<Item = impl PartialEq> {
    let call = outermost_call(&thread.frames);
    let own = thread.frames.iter().skip(call.unwrap_or(0)).filter(|frame| frame.own);
    own.enumerate().map(move |(depth, frame)| {
        let is_at_rest = depth > 0 || call.is_some();
        (&frame.function, is_at_rest.then_some((frame.pc, frame.line)))
    })
}

/// One position for each rank, in their order. Of a rank's wrapper script, program and children,
/// the program stands for it. Where no rank is known, each process stands for itself.
pub fn of_ranks(processes: &[Process]) -> Vec<Position<'_>> {
    let all =
        processes.iter().enumerate().filter_map(|(index, process)| Position::of(index, process));
    let (ranked, unranked): (Vec<_>, Vec<_>) =
        all.partition(|position| position.process.rank.is_some());
    if ranked.len() < unranked.iter().filter(|position| position.call.is_some()).count().max(1) {
        return ranked.into_iter().chain(unranked).collect();
    }
    let fitness = |position: &Position| {
        let has_mpi =
            position.process.modules.iter().any(|module| Is::MpiLibrary.is_in(module.classes));
        (
            position.process.has_failed(),
            position.call.is_some(),
            position.process.threads.len() > 1,
            has_mpi,
            !is_in(position.thread, Is::ChildWait),
        )
    };
    let mut by_rank = BTreeMap::new();
    for position in ranked {
        match by_rank.get(&position.process.rank) {
            Some(chosen) if fitness(chosen) >= fitness(&position) => {}
            _ => drop(by_rank.insert(position.process.rank, position)),
        }
    }
    by_rank.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::super::specimens::*;
    use super::*;
    use crate::evidence::{Module, Sample};

    #[test]
    fn the_process_that_loaded_mpi_stands_for_its_rank() {
        let modules = vec![Module { path: "/sw/libmpi.so.40".into(), ..Module::default() }];
        let job = examined([rank(0, "filter main"), Process { modules, ..rank(0, "step main") }]);
        assert_eq!(Vec::from_iter(of_ranks(&job).iter().map(|position| position.index)), [1]);
    }

    #[test]
    fn a_changed_variable_is_movement_unless_the_caller_polls() {
        for (stack, has_moved) in [("MPI_Recv step", true), ("MPI_Testall step", false)] {
            let mut process = rank(0, stack);
            process.samples.push(Sample { threads: process.threads.clone(), ..Sample::default() });
            process.threads[0].frames[1].changed = true;
            assert_eq!(of_ranks(&examined([process]))[0].has_moved(), Some(has_moved), "{stack}");
        }
    }
}
