//! Marks what each frame and thread is: the program's own, a handler's, an interposer's, or idle.

use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use crate::evidence::{Evidence, FactName, FoundBy, Frame, Origin, Process, Sample, Thread};
use crate::names;
use crate::rules::{ClassRole as Is, Classes};
use crate::words::file_name;

const PROCESSES_A_TASK: usize = 256;

pub fn classify(evidence: &mut Evidence, classes: &Classes) {
    let preloads: Vec<&str> = evidence
        .facts
        .iter()
        .filter(|fact| fact.name == FactName::Preload)
        .filter_map(|fact| fact.text("library"))
        .collect();
    evidence.processes.par_chunks_mut(PROCESSES_A_TASK).for_each(|processes| {
        let mut known = Known {
            classes,
            functions: HashMap::default(),
            modules: HashMap::default(),
            files: HashMap::default(),
        };
        for process in processes {
            classify_process(process, &mut known, &preloads);
        }
    });
}

/// The classes of the names seen so far.
struct Known<'a> {
    classes: &'a Classes,
    functions: HashMap<Arc<str>, u64>,
    modules: HashMap<Arc<str>, u64>,
    files: HashMap<Arc<str>, u64>,
}

impl Known<'_> {
    /// The classes that a frame has by its name, and those that it has by where its code is.
    fn of(&mut self, frame: &Frame) -> (u64, u64) {
        fn look_up(
            seen: &mut HashMap<Arc<str>, u64>,
            name: &Option<Arc<str>>,
            classes: impl Fn(&str) -> u64,
        ) -> u64 {
            let Some(name) = name else { return 0 };
            seen.get(name)
                .copied()
                .unwrap_or_else(|| *seen.entry(name.clone()).or_insert(classes(name)))
        }
        let by_name =
            look_up(&mut self.functions, &frame.function, |name| self.classes.of_function(name));
        let by_module =
            look_up(&mut self.modules, &frame.module, |path| self.classes.of_module(path));
        (
            by_name,
            by_module | look_up(&mut self.files, &frame.file, |path| self.classes.of_file(path)),
        )
    }
}

fn classify_process(process: &mut Process, known: &mut Known, job_preloads: &[&str]) {
    let Process { threads, samples, origin, environment, pid, .. } = process;
    let is_text = *origin == Origin::Text;
    let mut interposers: Vec<Arc<str>> = Vec::new();
    for frame in every_thread(threads, samples).flat_map(|thread| &mut thread.frames) {
        let (by_name, by_place) = known.of(frame);
        frame.classes = by_name | by_place;
        let home = frame.module.as_ref().or(frame.file.as_ref());
        if let Some(home) = home.filter(|_| is_text && by_place == 0 && poses_as_libc(frame))
            && !interposers.contains(home)
        {
            interposers.push(home.clone());
        }
    }
    let listed = environment.get("LD_PRELOAD").into_iter().flat_map(|list| list.split([':', ' ']));
    let preloads: Vec<&str> = listed.chain(job_preloads.iter().copied()).map(file_name).collect();
    for frame in every_thread(threads, samples).flat_map(|thread| &mut thread.frames) {
        frame.interposer |= frame
            .module
            .as_ref()
            .or(frame.file.as_ref())
            .is_some_and(|home| interposers.contains(home))
            || (is_text && frame.module_name().is_some_and(|name| preloads.contains(&name)));
    }
    let pid = pid.map(u64::from);
    find_crashed_thread(process);
    let has_failed = process.has_failed();
    let is_alone = process.threads.len() == 1;
    for thread in every_thread(&mut process.threads, &mut process.samples) {
        mark_frames(thread, has_failed);
        thread.idle = !is_alone
            && (thread.id.is_none() || thread.id != pid)
            && only_waits_for_work(thread, has_failed);
    }
}

fn every_thread<'a>(
    threads: &'a mut [Thread],
    samples: &'a mut [Sample],
) -> impl Iterator<Item = &'a mut Thread> {
    threads.iter_mut().chain(samples.iter_mut().flat_map(|sample| &mut sample.threads))
}

/// A debugger shows an interposed `close` just as it shows libc's, but for the library or the file.
fn poses_as_libc(frame: &Frame) -> bool {
    let Some(function) = frame.function.as_deref().filter(|_| Is::LibcCall.has(frame)) else {
        return false;
    };
    match (frame.module_name(), frame.file.as_deref()) {
        (Some(module), _) => module.contains(".so") || module.ends_with(".dylib"),
        (None, Some(file)) => {
            // An older glibc records its sources without a directory, each named after its function.
            let stem = file_name(file).strip_suffix(".c");
            let name = names::bare(function);
            let is_internal = function.starts_with("__GI_") || function.starts_with("__libc");
            !is_internal
                && stem.is_some_and(|stem| {
                    !stem.contains(name.trim_end_matches("64")) && !name.contains(stem)
                })
        }
        (None, None) => false,
    }
}

/// eu-stack and a bare `bt` name no signal, but a thread that is in `abort` has crashed.
fn find_crashed_thread(process: &mut Process) {
    if process.crashed_thread().is_some() {
        return;
    }
    let is_dying = |thread: &Thread| thread.frames.iter().any(|frame| Is::Abort.has(frame));
    let only = (process.threads.len() == 1 && process.has_failed()).then_some(0);
    if let Some(thread) = process.threads.iter().position(is_dying).or(only) {
        process.threads[thread].crashed = true;
    }
}

fn mark_frames(thread: &mut Thread, has_failed: bool) {
    let resumes_at = |(at, frame): (usize, &Frame)| match &frame.signal {
        Some(signal) => signal.is_failure().then_some(at),
        None if frame.interrupted => Some(at),
        None => (Is::Trampoline.has(frame) && frame.found_by == FoundBy::Text).then_some(at + 1),
    };
    let fault = thread
        .frames
        .iter()
        .enumerate()
        .rev()
        .find_map(resumes_at)
        .filter(|_| has_failed && thread.crashed);
    for (at, frame) in thread.frames.iter_mut().enumerate() {
        let is_handler = fault.is_some_and(|fault| at < fault);
        let is_foreign = Is::Runtime.has(frame) || Is::Library.has(frame);
        let is_placed = frame.function.is_some() || frame.module.is_some() || frame.file.is_some();
        frame.own = is_placed && !is_foreign && !is_handler && !frame.is_guess();
        let marks = [
            (Is::Own, frame.own),
            (Is::Handler, is_handler),
            (Is::Interposer, frame.interposer),
            (Is::Wrapper, frame.interposer && Is::LibcCall.has(frame)),
        ];
        frame.classes |=
            marks.iter().filter(|(_, holds)| *holds).fold(0, |all, (class, _)| all | class.bit());
    }
}

fn only_waits_for_work(thread: &Thread, has_failed: bool) -> bool {
    let matters = |frame: &Frame| {
        frame.own || [Is::Main, Is::MpiCall, Is::LockWait].iter().any(|class| class.has(frame))
    };
    let rests = |frame: &Frame| Is::Waiting.has(frame) || Is::Library.has(frame);
    !(thread.crashed && has_failed)
        && thread.waits_for.is_none()
        && !thread.frames.iter().any(matters)
        && thread.frames.iter().any(rests)
}
