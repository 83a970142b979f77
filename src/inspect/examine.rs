//! The one way from a stopped process, dead or alive, to evidence.

use rayon::prelude::*;

use super::frames::Names;
use super::module::MOST_MODULES;
use super::motion::Motion;
use super::shown::Shown;
use super::space::Space;
use super::tail_calls::TailCalls;
use super::{abort, caught, exception, fault, frame_pointer, gaps, locks, python};
use crate::evidence::{
    self, Address, Evidence, FoundBy, Process, Thread, Warning, WarningCode, is_library,
};
use crate::symbols::Binaries;
use crate::target::{StoppedThread, Target};
use crate::unwind::{Depth, Stack, StackFrame, Walker, cpu};

/// A crashed thread's walk ends here: 64 MiB of the smallest frames.
const MOST_FRAMES_WALKED: usize = 4 << 20;
/// The other threads share these, so that many deep stacks cannot exhaust the time or the memory.
const SHARED_FRAMES_WALKED: usize = 16 << 20;
const SHARED_FRAMES_KEPT: usize = 1 << 20;
const SHARED_GUESSES: usize = 16 << 10;
const MOST_GUESSES: usize = 32;
/// Each task warms a walker of its own.
const THREADS_PER_TASK: usize = 64;

/// Walks and names every thread's stack, and adds the facts that need memory. The evidence holds one
/// process, and warnings about its binaries.
pub fn examine(target: &Target, binaries: &Binaries, shown: Shown) -> Evidence {
    let space = Space::new(target, binaries);
    let wanted =
        |thread: &StoppedThread| Shown { arguments: shown.arguments && thread.crashed, ..shown };
    let mut stacks =
        walk(&space, |thread| thread.crashed || shown.locals || is_first(target, thread));
    describe(&space, &mut stacks, wanted, None)
}

/// Like [`examine`], for a look at a running process. No thread of it has crashed, so
/// the arguments shown are those of all. `motion` carries over from one look to the next.
pub fn sample(
    target: &Target,
    binaries: &Binaries,
    shown: Shown,
    mut motion: Option<&mut Motion>,
) -> Evidence {
    let space = Space::new(target, binaries);
    let of_all = shown.is_any() || motion.is_some();
    let mut stacks =
        walk(&space, |thread| of_all || thread.is_undisturbed || is_first(target, thread));
    let counters = motion.as_deref_mut().map(|motion| &mut motion.python);
    let mut evidence = describe(&space, &mut stacks, |_| shown, counters);
    if let Some(earlier) = motion {
        let now = Motion::new(&space, &stacks);
        let threads = evidence.processes.iter_mut().flat_map(|process| &mut process.threads);
        threads.for_each(|thread| now.mark(thread, earlier));
        earlier.threads = now.threads;
    }
    evidence
}

/// It makes the MPI calls of most programs, whose arguments need its registers.
fn is_first(target: &Target, thread: &StoppedThread) -> bool {
    target.process.pid.is_some_and(|pid| u64::from(pid) == thread.id)
}

/// Also puts back tail calls. That comes second, since it would parse the frames' units one by one.
fn name<'a>(space: &'a Space, stacks: &mut [Stack]) -> Names<'a> {
    let mut names = Names::new(space);
    names.look_up(stacks.iter().flat_map(|stack| &stack.frames));
    let each = stacks.par_iter_mut().with_min_len(THREADS_PER_TASK);
    each.for_each_init(TailCalls::default, |tail_calls, stack| tail_calls.rebuild(space, stack));
    names.look_up(stacks.iter().flat_map(|stack| &stack.frames).filter(|it| it.is_tail_call));
    names
}

fn describe(
    space: &Space,
    stacks: &mut [Stack],
    shown: impl Fn(&StoppedThread) -> Shown + Sync,
    counters: Option<&mut python::Counters>,
) -> Evidence {
    let target = space.target;
    let mut process = target.process.clone();
    process.arch = Some(target.machine.name());
    let (names, stacks) = (name(space, stacks), &*stacks);
    let mut signals: Vec<_> = target
        .threads
        .iter()
        .zip(stacks)
        .map(|(thread, stack)| caught::signals(space, thread, stack))
        .collect();
    if let Some(index) = target.threads.iter().position(|thread| thread.crashed) {
        let (stack, signal) = (&stacks[index], process.signal.as_mut());
        process.facts =
            fault::facts(space, &target.threads[index], stack, &mut signals[index], signal);
        process.facts.extend(abort::message(space));
        process.facts.extend(exception::uncaught(space, &names, stack));
        process.facts.iter_mut().for_each(|fact| fact.thread = Some(target.threads[index].id));
    }
    // Without variables the work is to count references to the same few names, over which CPUs would fight.
    let has_variables =
        target.threads.iter().any(|thread| !thread.crashed && shown(thread).is_any());
    let at_once = if has_variables { THREADS_PER_TASK } else { usize::MAX };
    let threads = (&target.threads, stacks, &signals).into_par_iter().with_min_len(at_once);
    process.threads = threads
        .map(|(stopped, stack, signals)| Thread {
            waits_for: locks::awaited(space, &names, stack).map(Box::new),
            ..names.thread(stopped, stack, signals, shown(stopped))
        })
        .collect();
    describe_modules(space, &mut process);

    let mut warnings = gaps::warnings(space, &names);
    for (fact, warning) in gaps::unverified(space) {
        process.facts.push(fact);
        warnings.push(warning);
    }
    warnings.extend(unsupported(space));
    let locals = target.threads.iter().any(|thread| shown(thread).locals);
    warnings.extend(python::add(space, &names, stacks, &mut process.threads, locals, counters));
    if space.modules.len() >= MOST_MODULES {
        let message = format!("only the first {MOST_MODULES} modules were read");
        warnings.push(space.warning(WarningCode::Limit, message));
    }
    Evidence { processes: vec![process], warnings, ..Evidence::default() }
}

fn walk(space: &Space, all_registers: impl Fn(&StoppedThread) -> bool + Sync) -> Vec<Stack> {
    let (machine, threads) = (space.target.machine, &space.target.threads);
    let Some(cpu) = cpu::of(machine) else {
        return threads
            .iter()
            .map(|thread| innermost_only(cpu::program_counter(machine, &thread.registers)))
            .collect();
    };
    let walk = |walker: &mut Walker, thread: &StoppedThread| {
        let depth = depth(thread, threads.len(), all_registers(thread));
        let mut walk = |kernel: &[u64]| Some(walker.walk(cpu.registers(kernel)?, depth));
        let Some(stack) = walk(&thread.registers) else {
            let stopped_early = Some("its registers are not known".into());
            return Stack { stopped_early, ..Stack::default() };
        };
        if !thread.is_undisturbed || stack.stopped_early.is_none() {
            return stack;
        }
        let better = frame_pointer::recover(space, &thread.registers, &stack);
        let whole = better.and_then(|it| walk(&it)).filter(|it| it.stopped_early.is_none());
        let stopped_early = Some("it was left asleep, so few of its registers are known".into());
        whole.unwrap_or(Stack { stopped_early, ..stack })
    };
    let threads = threads.par_iter().with_min_len(THREADS_PER_TASK);
    threads.map_init(|| Walker::new(cpu, space, machine), walk).collect()
}

fn depth(thread: &StoppedThread, threads: usize, all_registers: bool) -> Depth {
    let share = |total: usize| if thread.crashed { total } else { total / threads };
    Depth {
        walked: share(SHARED_FRAMES_WALKED).min(MOST_FRAMES_WALKED),
        guesses: share(SHARED_GUESSES).min(MOST_GUESSES),
        innermost: (share(SHARED_FRAMES_KEPT) * 4 / 5).min(Thread::INNERMOST_KEPT),
        outermost: (share(SHARED_FRAMES_KEPT) / 5).min(Thread::OUTERMOST_KEPT),
        all_registers,
    }
}

fn innermost_only(pc: Option<u64>) -> Stack {
    let frame = pc.map(|pc| StackFrame {
        pc,
        site: pc,
        found_by: FoundBy::Registers,
        ..StackFrame::default()
    });
    let stopped_early = Some("this CPU's stacks cannot be walked".into());
    Stack { frames: Vec::from_iter(frame), stopped_early, ..Stack::default() }
}

fn describe_modules(space: &Space, process: &mut Process) {
    let modules = space.modules.iter().filter(|module| module.base < module.end);
    process.modules = modules
        .map(|module| evidence::Module {
            path: module.path.clone(),
            base: Some(Address(module.base)),
            end: Some(Address(module.end)),
            build_id: module.build_id().map(Into::into),
            preloaded: !module.is_program
                && process.preloads().any(|given| is_library(given, &module.path)),
            ..evidence::Module::default()
        })
        .collect();
    if let Some(program) =
        space.modules.iter().find(|module| module.is_program && !module.path.is_empty())
    {
        process.program = Some(program.path.to_string());
    }
}

fn unsupported(space: &Space) -> Option<Warning> {
    let machine = space.target.machine;
    let message = format!(
        "stacks can be walked on x86_64, ppc64le, sparc64 and aarch64. This process ran on {}, so it shows \
         only its signal, its modules and where each thread stopped; use gdb for the rest",
        machine.name()
    );
    cpu::of(machine).is_none().then(|| space.warning(WarningCode::CpuUnsupported, message))
}
