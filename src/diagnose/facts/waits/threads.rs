//! The edges between the threads of one process: from memory where it names an owner, and else
//! from what the `[[resource]]` tables say of their frames.

use foldhash::HashMap;

use super::graph::{Awaited, Graph, Holder, Node, Wait};
use crate::diagnose::facts::position::is_in;
use crate::evidence::{ClassRole as Is, ClassSet, Frame, Process, Thread};
use crate::rules::{Resource, ResourceKind};

/// A thread's call for a resource.
#[derive(Clone, Copy)]
struct Request<'a> {
    resource: &'a Resource,
    /// The index of the first frame outside the call.
    outside: usize,
}

pub fn add_waits<'a>(
    graph: &mut Graph<'a>,
    index: usize,
    process: &Process,
    resources: &'a [Resource],
) {
    let threads = &process.threads;
    let requests: Vec<_> = threads.iter().map(|thread| request(thread, resources)).collect();
    let node = |thread| Node::Thread { process: index, thread };
    let mut by_id = None;
    let mut holders = HashMap::default();
    for (at, (thread, request)) in threads.iter().zip(&requests).enumerate() {
        let awaited = match request {
            Some(request) => Awaited::Resource(request.resource),
            None if thread.waits_for.is_some() || is_in(thread, Is::LockWait) => Awaited::Lock,
            None => continue,
        };
        let holder = match (thread.waits_for.as_ref().and_then(|it| it.owner), request) {
            (Some(id), _) => {
                let by_id: &HashMap<u64, usize> = by_id.get_or_insert_with(|| {
                    threads.iter().zip(0..).filter_map(|(it, at)| Some((it.id?, at))).collect()
                });
                match by_id.get(&id) {
                    Some(owner) => Holder::Known(node(*owner)),
                    // Only a list of all threads can show that one is missing.
                    None if id != 0 && by_id.len() == threads.len() => Holder::Gone(id),
                    None => Holder::Unknown,
                }
            }
            (None, Some(request)) => {
                let (name, guarded) = (&request.resource.name, request.guarded(thread));
                let (stated, likely): &(Option<usize>, Vec<usize>) =
                    holders.entry((name, guarded)).or_insert_with(|| {
                        let stated = threads.iter().position(|it| it.holds.contains(name));
                        (stated, likely_holders(request.resource, guarded, threads, &requests))
                    });
                // Only a call that its frames show can be nested in another.
                let itself = likely.first().filter(|_| request.outside > 0);
                let likely = likely.iter().find(|it| **it != at).or(itself);
                match (stated, likely) {
                    (Some(holder), _) if *holder != at => Holder::Known(node(*holder)),
                    (None, Some(holder)) => Holder::Inferred(node(*holder)),
                    _ => Holder::Unknown,
                }
            }
            (None, None) => Holder::Unknown,
        };
        graph.add(node(at), Wait { awaited, holder });
    }
}

fn is_of(class: ClassSet) -> impl Fn(&Frame) -> bool {
    move |frame| frame.classes & class != 0
}

/// The innermost call for a resource, if the thread sleeps in it.
fn request<'a>(thread: &Thread, resources: &'a [Resource]) -> Option<Request<'a>> {
    let stated = thread.waits_for.as_ref().and_then(|it| it.resource.as_ref());
    if let Some(resource) = resources.iter().find(|it| Some(&it.name) == stated) {
        return Some(Request { resource, outside: 0 });
    }
    let sleeps = is_of(Is::LockWait.bit() | Is::Parked.bit() | Is::Futex.bit());
    let mut is_asleep = thread.waits_for.is_some();
    let in_runtime = |frame: &&Frame| Is::Runtime.has(frame) && !Is::Trampoline.has(frame);
    thread.frames.iter().take_while(in_runtime).enumerate().find_map(|(at, frame)| {
        is_asleep |= sleeps(frame);
        let resource = resources.iter().find(|it| is_of(it.asked_in)(frame))?;
        // A guard does nothing but wait, and an older libc has no frame inside it.
        (is_asleep || at == 0 && resource.kind == ResourceKind::Guard).then(|| {
            let is_inside = |frame: &&Frame| {
                is_of(resource.asked_in)(frame) || frame.function.is_none() && in_runtime(frame)
            };
            Request {
                resource,
                outside: at + thread.frames[at..].iter().take_while(is_inside).count(),
            }
        })
    })
}

impl Request<'_> {
    /// The index of the frame that the call is made for.
    fn caller(&self, thread: &Thread) -> Option<usize> {
        (self.outside..thread.frames.len()).find(|at| !Is::Runtime.has(&thread.frames[*at]))
    }

    /// The function whose guard it asks for.
    fn guarded<'t>(&self, thread: &'t Thread) -> Option<&'t str> {
        let caller = self.caller(thread).filter(|_| self.resource.kind == ResourceKind::Guard)?;
        thread.frames[caller].function.as_deref()
    }
}

/// The threads whose frames say that they hold it.
fn likely_holders(
    resource: &Resource,
    guarded: Option<&str>,
    threads: &[Thread],
    requests: &[Option<Request>],
) -> Vec<usize> {
    let those = |holds: &dyn Fn(&[Frame]) -> bool| -> Vec<usize> {
        let is_holder = |at: &usize| {
            let thread = &threads[*at];
            let start = match requests[*at].filter(|it| it.resource.name == resource.name) {
                Some(_) if resource.kind == ResourceKind::ReentrantLock => return false,
                Some(own) if own.guarded(thread).is_some() => {
                    own.caller(thread).map_or(0, |at| at + 1)
                }
                Some(own) => own.outside,
                None => 0,
            };
            holds(&thread.frames[start..])
        };
        (0..threads.len()).filter(is_holder).collect()
    };
    let runs_the_guarded =
        |frame: &Frame| guarded.is_some() && frame.function.as_deref() == guarded;
    let of_this_guard = those(&|frames| frames.iter().any(runs_the_guarded));
    if !of_this_guard.is_empty() {
        return of_this_guard;
    }
    those(&|frames| {
        let last_change =
            frames.iter().find(|it| is_of(resource.held_in | resource.released_in)(it));
        last_change.is_some_and(|frame| !is_of(resource.released_in)(frame))
            || resource.kind == ResourceKind::Lock && was_interrupted_in(resource, frames)
    })
}

/// A call that a signal stopped keeps its lock while the handler runs.
fn was_interrupted_in(resource: &Resource, frames: &[Frame]) -> bool {
    let interrupted = frames.iter().skip_while(|it| !it.interrupted && !Is::Trampoline.has(it));
    interrupted.take_while(|frame| !frame.own).any(is_of(resource.asked_in))
}
