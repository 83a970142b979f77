//! Merges the stacks of all ranks into one call tree.

use std::borrow::Cow;

use foldhash::HashMap;

use super::facts::position::{self, Position, call_name};
use crate::evidence::{CallNode, ClassRole as Is, Frame, Process, ranks};

#[derive(Default)]
struct Node<'a> {
    function: Cow<'a, str>,
    /// The first member's frame, until another member's line differs.
    placed: Option<&'a Frame>,
    ranks: Vec<u32>,
    processes: usize,
    callees: Vec<usize>,
}

pub fn merge(processes: &[Process]) -> Vec<CallNode> {
    let mut positions = position::of_ranks(processes);
    positions.retain(|position| !position.thread.frames.is_empty());
    if positions.len() < 2 {
        return Vec::new();
    }
    let mut nodes = vec![Node::default()];
    let mut edges = HashMap::<(usize, Cow<str>), usize>::default();
    for position in &positions {
        let mut at = 0;
        for (function, frame) in path(position) {
            let caller = at;
            at = *edges.entry((caller, function)).or_insert_with_key(|(_, function)| {
                let callee = nodes.len();
                nodes[caller].callees.push(callee);
                nodes.push(Node {
                    function: function.clone(),
                    placed: frame.own.then_some(frame),
                    ..Node::default()
                });
                callee
            });
            let node = &mut nodes[at];
            node.placed =
                node.placed.filter(|first| (first.line, &first.file) == (frame.line, &frame.file));
            let process = position.process;
            node.ranks.extend(process.rank.into_iter().chain(process.alike_ranks()));
            node.processes = node.processes.saturating_add(process.count());
        }
    }
    flatten(&nodes)
}

/// From `main` to the MPI call, or else to the call into the runtime and the frame at the top.
/// What lies between differs from rank to rank and from moment to moment.
fn path<'a>(position: &Position<'a>) -> Vec<(Cow<'a, str>, &'a Frame)> {
    let frames = &position.thread.frames;
    let call = position.call.filter(|_| !position.process.has_failed());
    let top =
        call.unwrap_or_else(|| frames.iter().take_while(|frame| Is::Handler.has(frame)).count());
    let innermost_own = (top..frames.len()).find(|at| frames[*at].own).unwrap_or(top);
    // Python's frames say what the interpreter's do, and are the same from one call to the next.
    let has_python = frames.iter().any(|frame| Is::Python.has(frame));
    let is_folded = |at: usize| has_python && at != top && Is::Interpreter.has(&frames[at]);
    let called = (top..innermost_own).rfind(|at| !is_folded(*at));
    let is_shown = |at: usize, frame: &Frame| {
        let is_inner = at < innermost_own;
        !Is::Entry.has(frame)
            && !is_folded(at)
            && !frame.is_guess()
            && (!is_inner || at == top || (call.is_none() && Some(at) == called))
    };
    let name = |at: usize, frame: &'a Frame| match &frame.function {
        _ if Some(at) == call => Cow::Owned(call_name(frame)),
        Some(function) => Cow::Borrowed(&**function),
        // Addresses differ between processes; offsets do not.
        None if frame.module.is_some() => Cow::Owned(frame.label()),
        None => Cow::Borrowed("??"),
    };
    let shown =
        frames.iter().enumerate().skip(top).rev().filter(|(at, frame)| is_shown(*at, frame));
    let mut path: Vec<_> = shown.map(|(at, frame)| (name(at, frame), frame)).collect();
    path.dedup_by(|inner, outer| inner.0 == outer.0);
    path
}

fn flatten(nodes: &[Node]) -> Vec<CallNode> {
    let largest_first = |node: &Node| {
        let mut callees = node.callees.clone();
        callees.sort_by_key(|at| {
            std::cmp::Reverse((
                nodes[*at].processes,
                nodes[*at].ranks.first(),
                &nodes[*at].function,
            ))
        });
        callees
    };
    let mut pending: Vec<(usize, usize)> =
        largest_first(&nodes[0]).into_iter().map(|at| (at, 0)).collect();
    let mut flat = Vec::new();
    while let Some((at, depth)) = pending.pop() {
        let node = &nodes[at];
        flat.push(CallNode {
            depth,
            function: node.function.to_string(),
            place: node.placed.and_then(Frame::place),
            processes: node.processes,
            ranks: ranks::format(node.ranks.iter().copied()),
        });
        pending.extend(largest_first(node).into_iter().map(|callee| (callee, depth + 1)));
    }
    flat
}
