//! Marks what each frame and thread is: the program's own, a handler's, an interposer's, or idle.

use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;

use crate::evidence::{
    ClassCache, ClassRole as Is, Classifier, Evidence, FactName, FoundBy, Frame, Language, Named,
    Origin, Process, Sample, Thread, is_library,
};
use crate::names;
use crate::words::file_name;

const PROCESSES_A_TASK: usize = 256;

pub fn classify(evidence: &mut Evidence, classifier: &dyn Classifier) {
    let preloads: Vec<&str> = evidence
        .facts
        .iter()
        .filter(|fact| fact.name == FactName::Preload)
        .filter_map(|fact| fact.text("library"))
        .collect();
    evidence.processes.par_chunks_mut(PROCESSES_A_TASK).for_each(|processes| {
        let mut classes = ClassCache::new(classifier);
        for process in processes {
            classify_process(process, &mut classes, &preloads);
        }
    });
}

fn classify_process(process: &mut Process, classes: &mut ClassCache, job_preloads: &[&str]) {
    let is_text = process.origin == Origin::Text;
    // Only a printed stack can lack its list of modules.
    let named = process.preloads().chain(job_preloads.iter().copied()).filter(|_| is_text);
    let mapped = process.modules.iter().filter(|module| module.preloaded);
    let preloads: Vec<Arc<str>> =
        mapped.map(|module| module.path.clone()).chain(named.map(Arc::from)).collect();
    for module in &mut process.modules {
        module.classes = classes.of(Named::Module, &module.path);
    }
    let Process { threads, samples, .. } = process;
    let home = |frame: &Frame| frame.module.as_ref().or(frame.file.as_ref()).cloned();
    let mut posers = HashSet::default();
    for frame in every_thread(threads, samples).flat_map(|thread| &mut thread.frames) {
        let by_place = classes.by(Named::Module, frame) | classes.by(Named::File, frame);
        frame.classes = classes.by(Named::Function, frame) | by_place;
        // A Python function's name means little without its file.
        if let (Language::Python, Some(file), Some(name)) =
            (frame.language, &frame.file, &frame.function)
        {
            frame.classes |= classes.of(Named::File, &format!("{file}:{name}").into());
        }
        let is_placed = by_place & !Is::TellingModule.bit() != 0;
        if is_text && !is_placed && poses_as_libc(frame) {
            posers.extend(home(frame));
        }
    }
    for frame in every_thread(threads, samples).flat_map(|thread| &mut thread.frames) {
        let is_preloaded = |path: &str| preloads.iter().any(|given| is_library(given, path));
        frame.interposer = frame.module.as_deref().is_some_and(is_preloaded)
            || !posers.is_empty() && home(frame).is_some_and(|home| posers.contains(&home));
    }
    let pid = process.pid.map(u64::from);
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
        let thread = &mut process.threads[thread];
        (thread.crashed, thread.crash_inferred) = (true, true);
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
    // A stripped runtime does not name its waits, but the kernel shows them.
    let is_in_futex =
        thread.blocked.as_ref().is_some_and(|it| it.syscall.as_deref() == Some("futex"));
    if let Some(top) = thread.frames.first_mut().filter(|top| is_in_futex && top.function.is_none())
    {
        let wait = if thread.waits_for.is_some() { Is::LockWait } else { Is::Parked };
        top.classes |= wait.bit() | Is::Waiting.bit();
    }
    // The start-up code that calls the runtime lies in the program, and may have no name.
    let runtime =
        thread.frames.iter().position(|frame| Is::Main.has(frame) && Is::Entry.has(frame));
    mark_by_neighbours(&mut thread.frames);
    for (at, frame) in thread.frames.iter_mut().enumerate() {
        let is_handler = fault.is_some_and(|fault| at < fault);
        let is_foreign = Is::Runtime.has(frame)
            || Is::Library.has(frame)
            || runtime.is_some_and(|runtime| at > runtime);
        let is_placed = frame.function.is_some() || frame.module.is_some() || frame.file.is_some();
        frame.main = Is::Main.has(frame) && !Is::Entry.has(frame);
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

fn mark_by_neighbours(frames: &mut [Frame]) {
    for at in 1..frames.len() {
        let [callee, caller] = &mut frames[at - 1..=at] else { continue };
        // libc called `malloc`, which jumped to this function and left no frame.
        let is_foreign = Is::Runtime.has(callee) || Is::Library.has(callee);
        if Is::Allocating.has(caller) && !caller.interposer && !is_foreign && !callee.inlined {
            callee.classes |= Is::AllocatorEntry.bit();
        }
        if Is::Library.has(callee) && is_launcher_stub(caller) {
            caller.classes |= Is::Runtime.bit();
        }
    }
}

/// The script that an installer puts in `bin/` for a Python package only calls the package.
fn is_launcher_stub(frame: &Frame) -> bool {
    let script = frame.file.as_deref().and_then(|file| file.rsplit_once("/bin/"));
    frame.language == Language::Python
        && frame.function.as_deref() == Some("<module>")
        && script.is_some_and(|(_, name)| !name.contains(['.', '/']))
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

#[cfg(test)]
mod tests {
    use super::super::specimens::*;

    #[test]
    fn a_library_that_defines_a_call_of_libc_is_an_interposer() {
        let stack = "record:libtrace.so close:libtrace.so fclose:libc.so.6 main";
        let frames = &examined([rank(0, stack)])[0].threads[0].frames;
        assert_eq!(
            Vec::from_iter(frames.iter().map(|frame| frame.interposer)),
            [true, true, false, false]
        );
    }

    #[test]
    fn the_marks_of_an_earlier_diagnosis_count_for_nothing() {
        let mut saved = rank(0, "poll:libc.so.6 main");
        let frame = &mut saved.threads[0].frames[0];
        (frame.own, frame.interposer) = (true, true);
        let frame = &examined([saved])[0].threads[0].frames[0];
        assert_eq!((frame.own, frame.interposer), (false, false));
    }

    #[test]
    fn a_failed_assertion_is_a_crash_and_a_parked_helper_is_idle() {
        let threads = [thread(1, "__assert_fail step main"), thread(2, "poll:libc.so.6 clone")];
        let threads = &examined([process(threads)])[0].threads;
        let marks =
            threads.iter().map(|thread| (thread.crashed, thread.crash_inferred, thread.idle));
        assert_eq!(Vec::from_iter(marks), [(true, true, false), (false, false, true)]);
    }
}
