//! Gives walked stacks their modules, names, lines, signals and variables.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::module::Module;
use super::shown::Shown;
use super::space::Space;
use super::variables::{self, MpiCall, Scopes};
use crate::evidence::{Address, Frame, Signal, Thread};
use crate::symbols::Place;
use crate::target::StoppedThread;
use crate::unwind::{Stack, StackFrame};

/// What every address in a process's stacks means. Threads repeat the same few.
pub struct Names<'a> {
    space: &'a Space<'a>,
    sites: HashMap<u64, (&'a Module, Arc<[Place]>)>,
}

impl<'a> Names<'a> {
    pub fn new(space: &'a Space<'a>) -> Self {
        Names { space, sites: HashMap::default() }
    }

    /// Reads side by side the debug information that these frames need.
    pub fn look_up<'f>(&mut self, frames: impl Iterator<Item = &'f StackFrame>) {
        let space = self.space;
        let sites: HashSet<u64> = frames.map(|frame| frame.site).collect();
        let mut sites: Vec<(u64, &Module)> =
            sites.into_iter().filter_map(|site| Some((site, space.module(site)?))).collect();
        sites.sort_unstable_by_key(|(site, _)| *site);
        let by_module = sites.par_chunk_by(|a, b| std::ptr::eq(a.1, b.1));
        let sites: Vec<_> = by_module
            .flat_map(|sites| {
                if let Some(binary) = sites.first().and_then(|(_, module)| space.binary(module)) {
                    binary
                        .prepare(sites.iter().filter_map(|(site, _)| Some(space.locate(*site)?.1)));
                }
                sites.par_iter().map(|(site, module)| {
                    let places = space.locate(*site).map(|(binary, linked)| binary.places(linked));
                    (*site, (*module, places.unwrap_or_default()))
                })
            })
            .collect();
        self.sites.extend(sites);
    }

    /// The modules that are in a stack, each with whether the frame there has a name.
    pub fn modules(&self) -> impl Iterator<Item = (&'a Module, bool)> {
        self.sites.values().map(|(module, places)| {
            (*module, places.last().is_some_and(|place| place.function.is_some()))
        })
    }

    /// The names of the functions at a frame, innermost first.
    pub fn functions(&self, frame: &StackFrame) -> impl Iterator<Item = &str> {
        let places = self.sites.get(&frame.site).into_iter().flat_map(|(_, places)| places.iter());
        places.filter_map(|place| place.function.as_deref())
    }

    /// `signals` are those of the stack's interrupted frames, by index.
    pub fn thread(
        &self,
        stopped: &StoppedThread,
        stack: &Stack,
        signals: &[(usize, Signal)],
        shown: Shown,
    ) -> Thread {
        let mut thread = Thread {
            id: Some(stopped.id),
            name: stopped.name.clone(),
            crashed: stopped.crashed,
            stopped_early: stack.stopped_early.clone(),
            frames: Vec::with_capacity(
                stack.frames.iter().map(|it| self.functions(it).count().max(1)).sum(),
            ),
            ..Thread::default()
        };
        let may_wait =
            stack.frames.iter().any(|frame| frame.registers.is_some() && frame.called.is_some())
                && !self.space.target.process.has_failed();
        let scopes =
            (shown.is_any() || may_wait).then(|| Scopes::new(self.space, stopped, stack)).flatten();
        if let Some(call) =
            scopes.as_ref().filter(|_| may_wait).and_then(|it| MpiCall::find(it.at(0)?))
        {
            (thread.transfer, thread.counters) = (call.transfer(), call.counters());
        }
        for (index, walked) in stack.frames.iter().enumerate() {
            if let Some((count, _)) = stack.omitted.filter(|(_, at)| *at == index) {
                (thread.frames_omitted, thread.omitted_at) = (count, Some(thread.frames.len()));
            }
            let first = thread.frames.len();
            let signal =
                walked.caught.as_ref().and_then(|_| signals.iter().find(|it| it.0 == index));
            thread.frames.extend(self.frames(walked, signal.map(|(_, signal)| signal)));
            if let Some(scope) = scopes.as_ref().and_then(|scopes| scopes.at(index)) {
                variables::add(scope, shown, &mut thread.frames[first..]);
            }
        }
        thread
    }

    fn frames(&self, walked: &StackFrame, signal: Option<&Signal>) -> impl Iterator<Item = Frame> {
        let (module, places) = self.sites.get(&walked.site).map(|it| (it.0, &*it.1)).unzip();
        let frame = Frame {
            pc: Some(Address(walked.pc)),
            module: module.map(|module| Arc::clone(&module.path)),
            offset: module.map(|module| Address(walked.pc.wrapping_sub(module.base))),
            found_by: walked.found_by,
            tail_call: walked.is_tail_call,
            interrupted: walked.caught.is_some(),
            signal: signal.cloned().map(Box::new),
            ..Frame::default()
        };
        Place::frames(places.unwrap_or_default(), frame)
    }
}
