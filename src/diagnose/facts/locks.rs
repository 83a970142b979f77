//! Finds threads that wait for locks which nobody will release.

use foldhash::{HashMap, HashSet};

use crate::diagnose::blame::{blamed_frame, cite_frame};
use crate::evidence::{Citation, ClassRole as Is, Fact, FactName, Process, Thread};
use crate::names;

pub const FACTS: [FactName; 4] = [
    FactName::LockCycle,
    FactName::LockOwnerGone,
    FactName::LockStandstill,
    FactName::LockOwnerWaits,
];

const MOST_CITED: usize = 4;

pub fn find(process: &Process) -> Option<Fact> {
    let waiters: Vec<&Thread> = process
        .threads
        .iter()
        .filter(|thread| thread.waits_for.is_some() || is_in(thread, Is::LockWait))
        .collect();
    if waiters.is_empty() || process.has_failed() {
        return None;
    }
    let by_id: HashMap<u64, &Thread> =
        process.threads.iter().filter_map(|thread| Some((thread.id?, thread))).collect();
    cycle(process, &waiters, &by_id)
        .or_else(|| owner_gone(process, &waiters, &by_id))
        .or_else(|| owner_waits(process, &waiters, &by_id))
        .or_else(|| standstill(process, &waiters))
}

/// Whether the call that the program made last is of this class.
pub fn is_in(thread: &Thread, class: Is) -> bool {
    thread.frames.iter().take_while(|frame| !frame.own).any(|frame| class.has(frame))
}

fn owner(thread: &Thread) -> Option<u64> {
    thread.waits_for.as_ref()?.owner
}

fn lock_name(thread: &Thread) -> Option<String> {
    thread.waits_for.as_ref()?.label()
}

fn cycle(process: &Process, waiters: &[&Thread], by_id: &HashMap<u64, &Thread>) -> Option<Fact> {
    let mut seen = HashSet::default();
    for start in waiters {
        let mut path: Vec<&Thread> = Vec::new();
        let mut next = Some(*start);
        while let Some(thread) = next.filter(|thread| seen.insert(thread.id)) {
            path.push(thread);
            next = owner(thread).and_then(|id| by_id.get(&id).copied());
        }
        if let Some(at) =
            next.and_then(|again| path.iter().position(|thread| thread.id == again.id))
        {
            let mut members = path.split_off(at);
            let lowest = (0..members.len()).min_by_key(|at| members[*at].id).unwrap_or(0);
            members.rotate_left(lowest);
            return Some(about(FactName::LockCycle, process, &members));
        }
    }
    None
}

/// Only a list of all threads can show that one is missing, and a printed one may be partial.
fn owner_gone(
    process: &Process,
    waiters: &[&Thread],
    by_id: &HashMap<u64, &Thread>,
) -> Option<Fact> {
    let is_gone =
        |thread: &&&Thread| owner(thread).is_some_and(|id| id != 0 && !by_id.contains_key(&id));
    let waiter = waiters.iter().find(is_gone).filter(|_| by_id.len() == process.threads.len())?;
    Some(about(FactName::LockOwnerGone, process, &[waiter]).with_known("owner", owner(waiter)))
}

/// The owner waits for another thread, and no thread is at work that could wake it.
fn owner_waits(
    process: &Process,
    waiters: &[&Thread],
    by_id: &HashMap<u64, &Thread>,
) -> Option<Fact> {
    let is_still =
        |thread: &Thread| thread.idle || thread.waits_for.is_some() || is_in(thread, Is::Parked);
    process.threads.iter().all(is_still).then_some(())?;
    waiters.iter().find_map(|waiter| {
        let holder = by_id.get(&owner(waiter)?).filter(|holder| holder.waits_for.is_none())?;
        let call = holder
            .frames
            .iter()
            .take_while(|frame| !frame.own)
            .filter(|frame| Is::Parked.has(frame))
            .last()?;
        let fact = about(FactName::LockOwnerWaits, process, &[waiter])
            .with_known("owner", holder.id)
            .with("call", names::bare(&call.label()));
        Some(fact.citing(cite_frame(process, holder, blamed_frame(&holder.frames).unwrap_or(0))?))
    })
}

/// No owner is known, but no thread is left that could be holding a lock and about to release it.
fn standstill(process: &Process, waiters: &[&Thread]) -> Option<Fact> {
    let locks: HashSet<_> =
        waiters.iter().filter_map(|thread| thread.waits_for.as_ref()?.address).collect();
    let places: HashSet<_> = waiters
        .iter()
        .filter_map(|thread| {
            blamed_frame(&thread.frames)
                .map(|at| (thread.frames[at].label(), thread.frames[at].line))
        })
        .collect();
    let is_crossed = locks.len() > 1 || (locks.is_empty() && places.len() > 1);
    // A thread that sleeps or reads could hold the one lock that all others want.
    let harmless = if is_crossed { Is::Waiting } else { Is::Parked };
    let is_still = |thread: &Thread| {
        thread.idle
            || thread.waits_for.is_some()
            || is_in(thread, Is::LockWait)
            || is_in(thread, harmless)
    };
    let has_moved = process.samples.iter().any(|sample| {
        let waited = |waiter: &&Thread| {
            sample
                .threads
                .iter()
                .any(|earlier| earlier.id == waiter.id && is_in(earlier, Is::LockWait))
        };
        !waiters.iter().all(waited)
    });
    (waiters.iter().all(|thread| owner(thread).is_none())
        && process.threads.iter().all(is_still)
        && !has_moved)
        .then(|| about(FactName::LockStandstill, process, waiters).with("crossed", is_crossed))
}

fn about(name: FactName, process: &Process, waiters: &[&Thread]) -> Fact {
    let tell = |thread: &&Thread| {
        let who = thread
            .id
            .map(|id| format!("thread {id}"))
            .or(thread.name.clone())
            .unwrap_or("a thread".into());
        let place =
            blamed_frame(&thread.frames).map(|at| format!(" in {}", thread.frames[at].label()));
        let holder = owner(thread).map(|id| format!(", held by thread {id}"));
        format!(
            "{who} waits{} for {}{}",
            place.unwrap_or_default(),
            lock_name(thread).unwrap_or("a lock".into()),
            holder.unwrap_or_default()
        )
    };
    let cite = |thread: &&Thread| {
        let frame = cite_frame(process, thread, blamed_frame(&thread.frames).unwrap_or(0));
        frame
            .filter(|cited| cited.line.is_some())
            .unwrap_or_else(|| Citation::new(&process.source, None, tell(thread)))
    };
    let shown = || waiters.iter().take(MOST_CITED);
    let mut fact = Fact::new(name)
        .with("threads", waiters.len())
        .with("waits", shown().map(tell).collect::<Vec<_>>().join("; "))
        .with_known("lock", waiters.first().and_then(|thread| lock_name(thread)));
    fact.thread = waiters.first().and_then(|thread| thread.id);
    fact.evidence = shown().map(cite).collect();
    fact
}

#[cfg(test)]
mod tests {
    use super::super::specimens::*;
    use super::*;
    use crate::evidence::LockWait;

    fn waiter(id: u64, owner: u64) -> Thread {
        let waits_for = Some(LockWait { owner: Some(owner), ..LockWait::default() });
        Thread { waits_for, ..thread(id, "pthread_mutex_lock update") }
    }

    #[test]
    fn a_cycle_leaves_out_the_threads_that_only_queue_behind_it() {
        let process = process([waiter(1, 2), waiter(2, 3), waiter(3, 2)]);
        assert_eq!(value([process], FactName::LockCycle, "threads").unwrap(), "2");
    }

    #[test]
    fn an_owner_that_is_no_thread_is_gone() {
        assert_eq!(
            value([process([waiter(1, 7)])], FactName::LockOwnerGone, "owner").unwrap(),
            "7"
        );
    }

    #[test]
    fn an_owner_at_work_will_release_its_lock() {
        assert_eq!(find(&examined([process([waiter(1, 2), thread(2, "update")])])[0]), None);
    }
}
