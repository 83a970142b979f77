//! Finds the threads that a stop could catch in the middle of a transfer, which would then end short.
//!
//! The kernel does not say whether a running thread is inside a system call. But only a call that
//! has to sleep ends short, so the thread is followed until it sleeps or has computed for a while.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::procfs::{State, Task};
use super::syscall::Sleep;

const LONGEST_WAIT: Duration = Duration::from_millis(100);
const PAUSE: Duration = Duration::from_micros(500);
const MOST_PAUSES: usize = 16;
/// The count rises every 10 ms, so the first tick can come at once.
const TICKS_OF_CALM: u64 = 2;

/// The start of a stretch in which a thread has not slept.
#[derive(Clone, Copy)]
struct Run {
    sleeps: Option<u64>,
    user_ticks: u64,
    since: Instant,
}

impl Run {
    fn from_now(thread: Task, user_ticks: u64) -> Run {
        let sleeps = thread.status().and_then(|it| it.voluntary_ctxt_switches);
        Run { sleeps, user_ticks, since: Instant::now() }
    }
}

/// The stretches of a process's running threads. The earlier they are noted, the sooner they settle.
#[derive(Default)]
pub struct Runs(HashMap<Task, Run>);

impl Runs {
    pub fn from_now(pid: Task) -> Runs {
        let run = |thread: Task| {
            let stat = thread.stat().filter(|stat| stat.state == State::Running)?;
            Some((thread, Run::from_now(thread, stat.user_ticks)))
        };
        Runs(pid.threads().into_iter().filter_map(run).collect())
    }
}

/// With more processes than CPUs, close watching would take the time in which they can settle.
pub fn pause_among(processes: usize) -> Duration {
    let cpus = thread::available_parallelism().map_or(1, usize::from);
    PAUSE * processes.div_ceil(cpus).clamp(1, MOST_PAUSES) as u32
}

/// The threads that must not be stopped. `copy` is tried on each while it sleeps in its transfer,
/// until it succeeds or the time is up.
pub fn find<T>(
    pid: Task,
    Runs(mut runs): Runs,
    pause: Duration,
    mut copy: impl FnMut(Task) -> Option<T>,
) -> BTreeMap<Task, Option<T>> {
    let (threads, began) = (pid.threads(), Instant::now());
    let mut writers = BTreeMap::new();
    loop {
        let mut is_settled = true;
        for &thread in &threads {
            if writers.get(&thread).is_some_and(Option::is_some) {
                continue;
            }
            let Some(stat) = thread.stat() else { continue };
            let sleep = Some(thread).filter(|_| stat.state != State::Running).and_then(Sleep::of);
            match sleep {
                Some(sleep) if stat.state == State::Asleep && sleep.is_transfer(thread) => {
                    let copied = copy(thread);
                    is_settled &= copied.is_some();
                    writers.insert(thread, copied);
                }
                None if stat.state == State::Running || writers.contains_key(&thread) => {
                    let now = Run::from_now(thread, stat.user_ticks);
                    let run = runs.entry(thread).or_insert(now);
                    if run.sleeps != now.sleeps {
                        *run = now;
                    }
                    if now.user_ticks >= run.user_ticks + TICKS_OF_CALM
                        || now.since > run.since + LONGEST_WAIT
                    {
                        writers.remove(&thread);
                    } else {
                        is_settled = false;
                    }
                }
                _ => drop(writers.remove(&thread)),
            }
        }
        if is_settled || began.elapsed() > LONGEST_WAIT {
            return writers;
        }
        thread::sleep(pause);
    }
}
