//! Finds the native thread of each Python thread, and puts its frames among the native ones.

use foldhash::HashMap;

use super::threads::{Call, PythonThread};
use crate::evidence::{Ends, Frame, Thread};
use crate::inspect::frames::Names;
use crate::inspect::space::Space;
use crate::unwind::{Stack, StackFrame};

const EVALUATOR: &str = "_PyEval_EvalFrameDefault";

/// For each Python thread, the index of its stack.
///
/// A call's anchor lies on the thread's stack. So does a `pthread_t`, just above the first frame,
/// but for the main thread's. Thread ids would not do: old versions record none, and they are
/// other numbers after a fork and outside a container.
pub fn homes(space: &Space, stacks: &[Stack], threads: &[PythonThread]) -> Vec<Option<usize>> {
    let mut floors: Vec<(u64, usize)> = (stacks.iter().enumerate())
        .filter_map(|(index, stack)| Some((stack.frames.last()?.stack_address?, index)))
        .collect();
    floors.sort_unstable();
    let mut by_mapping = HashMap::<u64, Vec<(u64, usize)>>::default();
    for floor in floors {
        if let Some(mapping) = space.mapping(floor.0) {
            by_mapping.entry(mapping.start).or_default().push(floor);
        }
    }
    let on_stack = |address: u64| {
        let sharing = by_mapping.get(&space.mapping(address)?.start)?;
        let above = sharing.partition_point(|(floor, _)| *floor < address);
        Some((sharing, above))
    };
    let pid = space.target.process.pid.map(u64::from);
    let main = space.target.threads.iter().position(|thread| Some(thread.id) == pid);
    let home = |thread: &PythonThread| match thread.calls.iter().rev().find_map(|it| it.anchor) {
        Some(anchor) => {
            let (sharing, above) = on_stack(anchor)?;
            Some(sharing.get(above).or(sharing.last())?.1)
        }
        None => match on_stack(thread.ident) {
            Some((sharing, above @ 1..)) => Some(sharing[above - 1].1),
            // The main thread is the oldest, and so the last in the list.
            _ => main.filter(|_| threads.last().is_some_and(|last| last.ident == thread.ident)),
        },
    };
    threads.iter().map(home).collect()
}

/// For each call, the index of the walked frame that runs it. `None` is a call among the frames
/// that a deep stack leaves out.
pub fn places(names: &Names, stack: &Stack, calls: &[Call]) -> Vec<Option<usize>> {
    let gap = stack.omitted.map(|(_, at)| at);
    let last = stack.frames.len().saturating_sub(1);
    if let Some(anchors) = calls.iter().map(|call| call.anchor).collect::<Option<Vec<_>>>() {
        let place = |anchor| {
            let at = (0..last).find(|at| span(stack, *at).is_some_and(|it| it.contains(&anchor)));
            Some(at.unwrap_or(last)).filter(|at| gap != Some(at + 1))
        };
        return anchors.into_iter().map(place).collect();
    }
    let evaluators = evaluators(names, stack, calls.len());
    // Count from each end that is known. The innermost evaluator may not have started on a frame.
    let inner = match gap {
        Some(gap) => evaluators.partition_point(|at| *at < gap),
        None if stack.stopped_early.is_some() => evaluators.len(),
        None => 0,
    };
    let (inner, outer) = evaluators.split_at(inner);
    let unplaced = if gap.is_some() { None } else { outer.first().copied().or(Some(last)) };
    let place = |index: usize| {
        let from_outside = || outer.get(outer.len().checked_sub(calls.len() - index)?);
        inner.get(index).or_else(from_outside).copied().or(unplaced)
    };
    (0..calls.len()).map(place).collect()
}

/// The part of the stack that a frame has.
fn span(stack: &Stack, at: usize) -> Option<std::ops::Range<u64>> {
    Some(stack.frames.get(at)?.stack_address?..stack.frames.get(at + 1)?.stack_address?)
}

fn evaluators(names: &Names, stack: &Stack, expected: usize) -> Vec<usize> {
    let name = |frame: &StackFrame| names.functions(frame).last();
    let is_named =
        |at: &usize| name(&stack.frames[*at]).is_some_and(|it| it.starts_with(EVALUATOR));
    let named: Vec<usize> = (0..stack.frames.len()).filter(is_named).collect();
    // Stripping takes the name from the evaluator's rarely run part. Its frame has the same size.
    let size = |at: usize| span(stack, at).map(|it| it.end.wrapping_sub(it.start));
    let usual = named.first().and_then(|at| size(*at));
    let is_alike =
        |at: &usize| is_named(at) || name(&stack.frames[*at]).is_none() && size(*at) == usual;
    let alike: Vec<usize> = (0..stack.frames.len()).filter(is_alike).collect();
    if alike.len() == expected { alike } else { named }
}

/// Puts each of `added`, which are in order, after the walked frame of its index.
pub fn insert(thread: &mut Thread, added: impl Iterator<Item = (Option<usize>, Frame)>) {
    let (innermost, outermost) = (2 * Thread::INNERMOST_KEPT, 2 * Thread::OUTERMOST_KEPT);
    let gap = thread.omitted_at;
    // With a gap, what lies before it has no outer end to keep.
    let mut inner = Ends::new(innermost, if gap.is_some() { 0 } else { outermost });
    let mut outer = Ends::new(0, outermost);
    outer.skip(thread.frames_omitted);
    let mut added = added.peekable();
    let mut walked = 0;
    for (at, frame) in std::mem::take(&mut thread.frames).into_iter().enumerate() {
        let end = if gap.is_some_and(|gap| at >= gap) { &mut outer } else { &mut inner };
        walked += usize::from(!frame.inlined && !frame.tail_call);
        end.push(frame);
        while let Some((place, frame)) = added.next_if(|(place, _)| *place < Some(walked)) {
            if place.is_some() { end.push(frame) } else { end.skip(1) }
        }
    }
    added.for_each(|(_, frame)| inner.push(frame));
    let ((inner, inner_gap), (outer, outer_gap)) = (inner.finish(), outer.finish());
    thread.frames_omitted = inner_gap.iter().chain(&outer_gap).map(|(count, _)| count).sum();
    thread.omitted_at = outer_gap.map(|_| inner.len()).or(inner_gap.map(|(_, at)| at));
    thread.frames = [inner, outer].concat();
}
