//! The stacks of all threads of a job. Threads with the same stack share one.

use foldhash::HashMap;
use serde::Serialize;

use super::shown;
use crate::evidence::{Frame, Process, Report, Thread};
use crate::names;
use crate::report::terminal::{counted, frame_number};

const MOST_STACKS: usize = 500;
/// A stack shows this many of its innermost frames,
const INNERMOST: usize = 40;
/// and this many at its other end and on each side of the blamed one.
const NEAR: usize = 5;

#[derive(Serialize)]
pub struct Stack {
    /// `Thread 12 (io), rank 3, on cn017, crashed`, for each that has this stack.
    threads: Vec<String>,
    rows: Vec<FrameRow>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
struct FrameRow {
    number: Option<u64>,
    name: String,
    place: String,
    /// `blamed`, `own`, or nothing.
    kind: &'static str,
}

/// First the thread that the verdict is about, then the rest of its process, idle threads last.
pub fn of(report: &Report) -> Vec<Stack> {
    let chosen = report.root_cause().and_then(|root| root.stack);
    let processes = report.evidence.processes.iter().enumerate();
    let threads = processes.flat_map(|(process_at, process)| {
        process.threads.iter().enumerate().map(move |(at, thread)| {
            let in_process = chosen.filter(|it| it.process == process_at);
            let in_thread = in_process.filter(|it| it.thread == at);
            let order = (in_thread.is_none(), thread.idle, in_process.is_none());
            (order, process, at, in_thread.and_then(|it| it.frame))
        })
    });
    let mut threads: Vec<_> = threads.collect();
    threads.sort_by_key(|(order, ..)| *order);
    let (mut stacks, mut places) = (Vec::<Stack>::new(), HashMap::default());
    for (_, process, at, blamed) in threads {
        let mut rows = rows(&process.threads[at], blamed);
        if stacks.len() >= MOST_STACKS && !places.contains_key(&rows) {
            rows = vec![remark("These stacks are only in the JSON report.".into())];
        }
        let place = *places.entry(rows).or_insert_with_key(|rows: &Vec<FrameRow>| {
            stacks.push(Stack { threads: Vec::new(), rows: rows.clone() });
            stacks.len() - 1
        });
        stacks[place].threads.push(heading(process, at));
    }
    stacks.retain(|stack| !stack.rows.is_empty());
    stacks
}

fn heading(process: &Process, at: usize) -> String {
    let thread = &process.threads[at];
    let name = thread.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let lock = thread.waits_for.as_ref().and_then(|wait| {
        let owner = wait.owner.map(|owner| format!(", held by thread {owner}"));
        Some(format!("waits for {}{}", wait.label()?, owner.unwrap_or_default()))
    });
    let parts = [
        Some(format!("Thread {}{name}", thread.id.unwrap_or(at as u64 + 1))),
        process.rank.map(|rank| format!("rank {rank}")),
        process.pid.map(|pid| format!("pid {pid}")),
        process.host.as_ref().map(|host| format!("on {host}")),
        (thread.crashed && process.has_failed()).then(|| "crashed".into()),
        lock,
    ];
    shown(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

fn rows(thread: &Thread, blamed: Option<usize>) -> Vec<FrameRow> {
    let length = thread.up_to_main().unwrap_or(&thread.frames).len();
    let length = length.max(blamed.map_or(0, |at| at.saturating_add(1)));
    let is_shown = |at: usize| {
        at < INNERMOST || at + NEAR >= length || blamed.is_some_and(|it| it.abs_diff(at) <= NEAR)
    };
    let (mut rows, mut next) = (Vec::new(), 0);
    for (at, frame) in thread.frames.iter().enumerate().take(length).filter(|it| is_shown(it.0)) {
        let number = frame_number(thread, at);
        rows.extend(
            (number > next).then(|| remark(format!("… {}", counted(number - next, "frame")))),
        );
        rows.push(row(frame, number, blamed == Some(at)));
        let variables = frame.arguments.iter().chain(frame.locals.iter().filter(|_| frame.own));
        rows.extend(variables.map(|it| remark(shown(&format!("{} = {}", it.name, it.shown())))));
        next = number.saturating_add(1);
    }
    rows
}

fn row(frame: &Frame, number: u64, is_blamed: bool) -> FrameRow {
    let marks = [
        (frame.inlined, " [inlined]"),
        (frame.tail_call, " [tail call]"),
        (frame.is_guess(), " [guess]"),
    ];
    let mut name = shown(&names::without_templates(&frame.label(), "<…>"));
    name.extend(marks.iter().filter(|(holds, _)| *holds).map(|(_, mark)| *mark));
    let place = frame.place().or(frame.module_name().map(String::from)).unwrap_or_default();
    let kind = if frame.own { "own" } else { "" };
    FrameRow {
        number: Some(number),
        name,
        place: shown(&place),
        kind: if is_blamed { "blamed" } else { kind },
    }
}

fn remark(name: String) -> FrameRow {
    FrameRow { name, ..FrameRow::default() }
}
