//! Puts back the frames of functions that left by a jump, where only one way leads from the call
//! to the function that now runs.

use std::sync::Arc;

use super::instruction::{self, Next, Operand};
use super::space::Space;
use crate::evidence::FoundBy;
use crate::unwind::{Program, Stack, StackFrame};

const LONGEST_CHAIN: usize = 8;
/// One gap between two frames is given up after this many functions.
const MOST_FUNCTIONS: usize = 32;

/// Threads and recursions repeat the same calls, so each answer is kept.
#[derive(Default)]
pub struct TailCalls(foldhash::HashMap<(u64, u64), Vec<u64>>);

impl TailCalls {
    pub fn rebuild(&mut self, space: &Space, stack: &mut Stack) {
        for index in (1..stack.frames.len()).rev() {
            let (callee, caller) = (&stack.frames[index - 1], &stack.frames[index]);
            let is_sure = callee.found_by != FoundBy::Scan
                && !matches!(caller.found_by, FoundBy::Scan | FoundBy::SignalFrame)
                && stack.omitted.is_none_or(|(_, at)| at != index);
            let Some(called) = caller.called.filter(|_| is_sure) else { continue };
            let jumps = self.0.entry((called, callee.site)).or_insert_with(|| {
                let mut search = ChainSearch { space, end: callee.site, budget: MOST_FUNCTIONS };
                match search.from(called, 0) {
                    Way::Through(jumps) => jumps,
                    Way::None | Way::Unsure => Vec::new(),
                }
            });
            let frame = |pc: &u64| StackFrame {
                pc: *pc,
                site: pc.wrapping_sub(1),
                found_by: caller.found_by,
                stack_address: caller.stack_address,
                is_tail_call: true,
                ..StackFrame::default()
            };
            let frames: Vec<_> = jumps.iter().map(frame).collect();
            if let Some((_, at)) = stack.omitted.as_mut().filter(|(_, at)| *at > index) {
                *at += frames.len();
            }
            stack.frames.splice(index..index, frames);
        }
    }
}

enum Way {
    /// The addresses just past its jumps, the last jump first.
    Through(Vec<u64>),
    /// There may be one, through code that does not list its jumps.
    Unsure,
    None,
}

struct ChainSearch<'a> {
    space: &'a Space<'a>,
    /// An address in the function that now runs.
    end: u64,
    budget: usize,
}

impl ChainSearch<'_> {
    fn from(&mut self, start: u64, depth: usize) -> Way {
        let space = self.space;
        let Some(start) = self.behind_stub(start) else { return Way::Unsure };
        let is_end = space.extent(self.end).is_some_and(|code| code.contains(&start));
        if is_end
            || space.is_own(start)
                && self.name(start).is_some_and(|it| Some(it) == self.name(self.end))
        {
            return Way::Through(Vec::new());
        }
        let is_within_limits = depth < LONGEST_CHAIN && self.budget > 0;
        let Some(jumps) = is_within_limits.then(|| self.jumps(start)).flatten() else {
            return Way::Unsure;
        };
        self.budget -= 1;
        let mut ways = Vec::new();
        for (next, target) in jumps {
            match target.map_or(Way::Unsure, |target| self.from(target, depth + 1)) {
                Way::Through(jumps) => ways.push(([jumps, vec![next]].concat(), true)),
                Way::Unsure => ways.push((vec![next], false)),
                Way::None => {}
            }
        }
        // A jump to the very function outweighs one into a library, which might have led there too.
        if ways.iter().any(|(_, is_whole)| *is_whole) && !space.is_own(self.end) {
            ways.retain(|(_, is_whole)| *is_whole);
        }
        match ways.pop() {
            None => Way::None,
            Some((jumps, _)) if ways.is_empty() => Way::Through(jumps),
            Some(_) => Way::Unsure,
        }
    }

    /// Of a function's tail calls, the address past each and its target, if it lists them all.
    fn jumps(&self, start: u64) -> Option<Vec<(u64, Option<u64>)>> {
        let (binary, linked) = self.space.locate(start).filter(|_| self.space.is_own(start))?;
        binary.entries(linked).last().filter(|function| function.lists_its_tail_calls())?;
        let (calls, bias) = (binary.calls(linked), start.wrapping_sub(linked));
        let flow = instruction::flow(self.space, start)?;
        let listed = calls.iter().filter(|call| call.is_tail_call()).map(|call| {
            let within = call.own_address().or_else(|| call.return_address()?.checked_sub(1))?;
            flow.steps.iter().position(|step| step.turn.contains(&within.wrapping_add(bias)))
        });
        let listed: Vec<usize> = listed.take(MOST_FUNCTIONS).collect::<Option<_>>()?;
        let (code, name) = (self.space.extent(start)?, self.name(start));
        let jumps = flow.steps.iter().enumerate().filter_map(|(index, step)| {
            let target = match step.effect.next {
                Next::Jump(Operand::Constant(target)) | Next::Branch(target) => Some(target),
                _ => None,
            };
            // Clang does not list its jumps to built-in functions, such as `strlen`.
            let leaves = target.is_some_and(|it| !code.contains(&it) && self.name(it) != name);
            (leaves || listed.contains(&index)).then_some((step.turn.end, target))
        });
        Some(jumps.collect::<Vec<_>>()).filter(|jumps| jumps.len() < MOST_FUNCTIONS)
    }

    /// A stub is followed only into the module that now runs.
    fn behind_stub(&self, address: u64) -> Option<u64> {
        let (binary, linked) = self.space.locate(address)?;
        if !binary.is_stub(linked) {
            return Some(address);
        }
        let (home, linked) = self.space.locate(self.end)?;
        let found = home.address_of(&self.space.callee_name(address)?)?;
        Some(found.wrapping_add(self.end.wrapping_sub(linked)))
    }

    /// A function's cold part and its clones have its name.
    fn name(&self, address: u64) -> Option<(u64, Arc<str>)> {
        let (binary, linked) = self.space.locate(address)?;
        Some((self.space.module_base(address)?, binary.function_name(linked)?))
    }
}
