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
    pause: Duration,
    mut copy: impl FnMut(Task) -> Option<T>,
) -> BTreeMap<Task, Option<T>> {
    let (threads, began) = (pid.threads(), Instant::now());
    let (mut writers, mut runs) = (BTreeMap::new(), HashMap::default());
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
                    let sleeps = thread.status().and_then(|it| it.voluntary_ctxt_switches);
                    let now = Run { sleeps, user_ticks: stat.user_ticks };
                    let run = runs.entry(thread).or_insert(now);
                    if run.sleeps != sleeps {
                        *run = now;
                    }
                    if now.user_ticks >= run.user_ticks + TICKS_OF_CALM {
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
