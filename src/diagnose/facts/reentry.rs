//! Finds a thread that has entered the allocator, or an interposer, from inside itself.

use super::position::is_in;
use crate::diagnose::blame::cite_frame;
use crate::evidence::{ClassRole as Is, Fact, FactName, Frame, Process, Thread};
use crate::names;

/// The second entry is among this many innermost frames.
const DEEPEST_ENTRY: usize = 32;

pub fn find(process: &Process) -> Option<Fact> {
    let is_of_interest = |thread: &&Thread| thread.crashed || !process.has_failed();
    let found = process.threads.iter().filter(is_of_interest).filter_map(|thread| {
        let is_stuck = [Is::LockWait, Is::Futex, Is::Parked].iter().any(|it| is_in(thread, *it));
        Some((is_stuck, of_thread(process, thread)?.with("stuck", is_stuck)))
    });
    found.max_by_key(|(is_stuck, _)| *is_stuck).map(|(_, fact)| fact)
}

fn of_thread(process: &Process, thread: &Thread) -> Option<Fact> {
    // What a signal handler enters is no fault of the code that it interrupted.
    let start = thread.frames.iter().take_while(|frame| Is::Handler.has(frame)).count();
    let frames = &thread.frames[start..];
    let end = frames.iter().skip(1).position(|it| it.interrupted || Is::Trampoline.has(it));
    let frames = &frames[..end.map_or(frames.len(), |at| at + 1)];
    let entries =
        |class: Is| (0..frames.len().min(DEEPEST_ENTRY)).filter(move |at| class.has(&frames[*at]));
    let of_allocator =
        entries(Is::AllocatorEntry).find_map(|at| Some((at, allocator_outside(frames, at)?)));
    let of_interposer =
        || entries(Is::Wrapper).find_map(|at| Some((at, interposer_outside(frames, at)?)));
    let kind = if of_allocator.is_some() { "allocator" } else { "interposer" };
    let (inner, outer) = of_allocator.or_else(of_interposer)?;
    // The call that the program's or the library's code made, and that led back in.
    let between = &frames[inner + 1..=outer];
    let caller = between.iter().position(|frame| !Is::Runtime.has(frame) || frame.interposer);
    let led_in = &between[..caller.unwrap_or(between.len())];
    let via = led_in.iter().rfind(|frame| frame.function.is_some()).unwrap_or(&frames[inner]);
    let mut fact = Fact::new(FactName::EnteredAgain)
        .with("kind", kind)
        .with("entry", frames[inner].label())
        .with("via", names::without_templates(&via.label(), "<…>").into_owned())
        .with_known("caller", caller.map(|at| between[at].label()))
        .with_known("home", frames[outer].module_name().filter(|_| !Is::Libc.has(&frames[outer])));
    fact.thread = thread.id;
    fact.evidence
        .extend([inner, outer].iter().filter_map(|at| cite_frame(process, thread, start + at)));
    Some(fact)
}

fn is_same_function(one: &Frame, other: &Frame) -> bool {
    one.function.is_some()
        && (&one.function, &one.module, &one.file) == (&other.function, &other.module, &other.file)
}

/// A frame further out that shows the same allocator at work. Its `malloc` may have jumped to a
/// helper and left no frame, so the helper or the library counts too.
fn allocator_outside(frames: &[Frame], inner: usize) -> Option<usize> {
    let entry = &frames[inner];
    let left = (inner..frames.len()).find(|at| !Is::Allocator.has(&frames[*at]) && *at > inner)?;
    let is_again = |frame: &Frame| {
        is_same_function(frame, entry)
            || (frame.own || !Is::Libc.has(entry) && Is::Allocating.has(frame))
                && frames[..inner].iter().any(|helper| is_same_function(frame, helper))
    };
    let by_name = (left..frames.len()).find(|at| {
        is_again(&frames[*at]) && frames[left..=*at].iter().any(|it| !Is::Allocator.has(it))
    });
    by_name.or_else(|| {
        let is_library = entry.module_name().is_some_and(|name| name.contains(".so"));
        let is_replacement = is_library
            && !Is::Libc.has(entry)
            && (entry.interposer || entry.own || Is::AllocatorLibrary.has(entry));
        let outer = same_library_outside(frames, inner).filter(|_| is_replacement)?;
        // A wrapper of `fopen` that is given a `malloc` to trace is not inside the allocator.
        let mut run = frames[outer..].iter().take_while(|frame| frame.module == entry.module);
        (!run.any(|frame| Is::Wrapper.has(frame) && !Is::Allocator.has(frame))).then_some(outer)
    })
}

fn interposer_outside(frames: &[Frame], inner: usize) -> Option<usize> {
    // A wrapper that calls the real function is passing the call on; its own code is not.
    let is_at_work = |frame: &Frame| frame.interposer && !Is::Wrapper.has(frame);
    let again = (inner + 1..frames.len()).find(|at| is_same_function(&frames[*at], &frames[inner]));
    let helper = (inner + 1..frames.len()).find(|at| {
        is_at_work(&frames[*at])
            && frames[..inner].iter().any(|it| is_same_function(it, &frames[*at]))
    });
    again
        .or(helper)
        .or_else(|| same_library_outside(frames, inner).filter(|at| is_at_work(&frames[*at])))
}

/// The first frame of the same module after the stack has left it.
fn same_library_outside(frames: &[Frame], inner: usize) -> Option<usize> {
    let is_home =
        |at: &usize| frames[*at].module.is_some() && frames[*at].module == frames[inner].module;
    (inner..frames.len()).skip_while(is_home).find(is_home)
}

#[cfg(test)]
mod tests {
    use super::super::specimens::*;
    use super::*;

    fn entered(stack: &str) -> Option<String> {
        value([rank(0, stack)], FactName::EnteredAgain, "kind")
    }

    #[test]
    fn a_malloc_that_left_no_frame_is_known_by_its_caller() {
        let stack = "pthread_mutex_lock take strdup:libc.so.6 label take main";
        assert_eq!(entered(stack).as_deref(), Some("allocator"));
    }

    #[test]
    fn a_call_that_is_only_passed_on_is_entered_once() {
        assert_eq!(entered("malloc:libc.so.6 count:libtap.so malloc:libtap.so main"), None);
        assert_eq!(entered("malloc:libtap.so fopen:libc.so.6 fopen:libtap.so main"), None);
    }
}
