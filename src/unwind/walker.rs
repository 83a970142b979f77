//! The one walk that serves every CPU: signal frames, then call frame information, then the CPU's
//! own conventions, then a guess.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::program::{Code, Function, Program};
use super::registers::Registers;
use super::rule::Rule;
use super::scan;
use super::stack::{Depth, Stack, StackFrame};
use super::step::{self, Call, Caller, Caught, Cpu, End, Recovered, Step};
use super::view::View;
use crate::elf::Machine;
use crate::evidence::{Ends, FoundBy};
use crate::target::Mapping;

/// Steps that do not go up the stack: out of leaves and signal frames. More of them are a loop.
const MOST_LEVEL_STEPS: usize = 512;

const MOST_SITES: usize = 1 << 16;

/// Walks any number of one process's threads, and remembers what it learns about their code.
pub struct Walker<'a> {
    cpu: &'static dyn Cpu,
    view: View<'a>,
    sites: HashMap<(u64, bool), Rc<Site>>,
    /// Threads tend to be alike.
    last_depth: usize,
}

struct Site {
    code: Code,
    rule: Option<Arc<Rule>>,
    is_trampoline: bool,
    called: Option<u64>,
}

impl<'a> Walker<'a> {
    pub fn new(cpu: &'static dyn Cpu, program: &'a dyn Program, machine: Machine) -> Self {
        Walker { last_depth: 0, cpu, view: View::new(program, machine), sites: HashMap::default() }
    }

    pub fn walk(&mut self, registers: Registers, depth: Depth) -> Stack {
        let mut frames = Ends::new(depth.innermost, depth.outermost).with_room(self.last_depth);
        let recovered = (depth.guesses > 0).then(|| self.cpu.recover(&self.view, &registers));
        let Some(Some(Recovered { newest, older })) = recovered else {
            let first = Caller { registers, found_by: FoundBy::Registers };
            let stop = self.climb(first, depth, &mut frames);
            self.last_depth = frames.innermost().len();
            return Stack::new(frames, stop);
        };
        newest.iter().for_each(|newest| frames.push(record(newest, None)));
        let stop = match older {
            Some(older) => self.climb(older, depth, &mut frames),
            None => Some("its frames lie beyond the end of the stack".into()),
        };
        Stack { overflowed_at: self.cpu.stack_address(&registers), ..Stack::new(frames, stop) }
    }

    /// Returns why it stopped, unless it reached the thread's first frame.
    fn climb(
        &mut self,
        mut frame: Caller,
        depth: Depth,
        frames: &mut Ends<StackFrame>,
    ) -> Option<String> {
        let (mut caught, mut callee) = (None, None);
        let (mut level_steps, mut guesses) = (0, 0);
        let mut contexts = Vec::new();
        for _ in 0..depth.walked {
            let site = self.site(&frame.registers);
            let registers = &frame.registers;
            // A `_start` written in C has a rule like any function's, which leads to `argc`.
            if site.code == Code::None
                && !registers.exact
                && callee.is_some_and(|callee| self.is_entry(callee))
            {
                return None;
            }
            callee = Some(registers.site());
            let interrupted = self.interrupted(registers, &site);
            let mut found = record(&frame, caught.take());
            found.stack_address = self.cpu.stack_address(registers);
            if registers.exact || depth.all_registers {
                let address =
                    |rule| step::frame_address(self.cpu, &self.view, registers, rule).ok();
                found.frame_address = site.rule.as_deref().and_then(address);
                found.registers = Some(Box::new(registers.clone()));
            }
            found.called = site.called;
            if interrupted.is_some() {
                // No call precedes a trampoline, so the byte before it is another function's.
                found.site = registers.pc;
            }
            frames.push(found);

            let step = match interrupted {
                Some((registers, signal)) => {
                    caught = Some(signal);
                    Ok(Caller { registers, found_by: FoundBy::SignalFrame })
                }
                None => self.step(registers, &site, guesses < depth.guesses),
            };
            let caller = match step {
                Ok(caller) if caller.registers.pc != 0 || caller.registers.exact => caller,
                Ok(_) | Err(End::Outermost) => return None,
                Err(end) => return self.explain(end, registers, &site),
            };
            guesses += usize::from(caller.found_by == FoundBy::Scan);

            let sp = |frame: &Registers| frame.get(self.cpu.stack_pointer());
            if sp(&caller.registers) <= sp(registers) || caller.registers.exact {
                let place = (caller.registers.pc, sp(&caller.registers));
                let may_stay = registers.exact || registers.sp_estimated || caller.registers.exact;
                let repeats = contexts.contains(&place) || place == (registers.pc, sp(registers));
                level_steps += 1;
                if repeats || level_steps > MOST_LEVEL_STEPS || !may_stay && place.1 < sp(registers)
                {
                    let damage = "the next frame is not above this one: the stack is damaged";
                    return (!self.is_first_function(registers)).then(|| damage.into());
                }
                contexts.push(place);
            }
            frame = caller;
        }
        Some(format!("the stack is deeper than {} frames", depth.walked))
    }

    fn site(&mut self, frame: &Registers) -> Rc<Site> {
        if self.sites.len() > MOST_SITES {
            self.sites.clear();
        }
        let site = self.sites.entry((frame.pc, frame.exact)).or_insert_with(|| {
            let code = self.view.program.code(frame.site());
            Rc::new(Site {
                code,
                rule: self.view.program.rule(frame.site()),
                is_trampoline: self.cpu.is_trampoline(&self.view, frame.pc),
                called: match self.cpu.call_before(&self.view, frame.pc) {
                    Some(Call::To(target)) if !frame.exact => Some(target),
                    _ => None,
                },
            })
        });
        Rc::clone(site)
    }

    /// Where the code is not at hand, a trampoline is known by the context on its stack.
    fn interrupted(&self, frame: &Registers, site: &Site) -> Option<(Registers, Caught)> {
        let unseen = site.code == Code::Missing && !frame.exact;
        let flagged = site.rule.as_ref().is_some_and(|rule| rule.signal_frame);
        if !(site.is_trampoline || unseen || flagged) {
            return None;
        }
        let found = self.cpu.interrupted(&self.view, frame);
        found.filter(|(registers, _)| site.is_trampoline || self.view.is_code(registers.pc))
    }

    fn step(&self, frame: &Registers, site: &Site, may_guess: bool) -> Step {
        let (cpu, view) = (self.cpu, &self.view);
        if let Some(rule) = &site.rule {
            return cpu.step(view, frame, rule);
        }
        if self.is_first_function(frame) {
            return Err(End::Outermost);
        }
        let step = cpu.step_without_rule(view, frame).and_then(|caller| {
            let pc = caller.registers.pc;
            if pc == 0 || view.is_code(pc) { Ok(caller) } else { Err(End::NoInformation) }
        });
        let guess = |limit| may_guess.then(|| scan::caller(cpu, view, frame, limit)).flatten();
        match step {
            // A library without frame pointers leaves its caller's in place, and the chain would
            // pass over that caller.
            Ok(chained)
                if site.code == Code::Missing && chained.found_by == FoundBy::FrameChain =>
            {
                let below = cpu.stack_address(&chained.registers).map(|sp| sp.saturating_sub(8));
                Ok(guess(below).unwrap_or(chained))
            }
            Err(end) if end != End::Outermost => guess(None).ok_or(end),
            step => step,
        }
    }

    fn is_entry(&self, address: u64) -> bool {
        let program = self.view.program;
        program.function(address).is_some_and(|found| program.entry_point() == Some(found.start))
    }

    /// `_start` and `clone` may have no rule that says that the stack ends with them.
    fn is_first_function(&self, frame: &Registers) -> bool {
        let starts_threads =
            |function: Function| matches!(function.symbol, b"clone" | b"__clone" | b"_lwp_start");
        self.is_entry(frame.site())
            || !frame.exact && self.view.program.function(frame.site()).is_some_and(starts_threads)
    }

    fn explain(&self, end: End, frame: &Registers, site: &Site) -> Option<String> {
        let is_mapped = |address| Mapping::find(self.view.program.mappings(), address).is_some();
        let pc = frame.pc;
        Some(match (end, site.code) {
            _ if self.is_first_function(frame) => return None,
            (End::Unreadable(address), _) if is_mapped(address) => {
                format!("the stack at {address:#x} was not saved")
            }
            (_, Code::None) if !self.cpu.stack_address(frame).is_some_and(is_mapped) => {
                format!("neither {pc:#x} nor the stack is in a known mapping")
            }
            (_, Code::None) => format!("{pc:#x} is not code: the stack may have been overwritten"),
            (_, Code::Missing) => format!("the file that holds {pc:#x} is not at hand"),
            (End::Unreadable(address), _) => {
                format!("the next frame would be at {address:#x}, which is not mapped")
            }
            _ => format!("the code at {pc:#x} has no unwind information or frame pointer"),
        })
    }
}

fn record(frame: &Caller, caught: Option<Caught>) -> StackFrame {
    let is_interrupted = frame.found_by == FoundBy::SignalFrame;
    StackFrame {
        pc: frame.registers.pc,
        site: frame.registers.site(),
        found_by: frame.found_by,
        caught: is_interrupted.then(|| Box::new(caught.unwrap_or_default())),
        ..StackFrame::default()
    }
}
