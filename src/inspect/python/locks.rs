//! Who holds the GIL and the locks of `threading`, and who waits for them.

use std::cell::OnceCell;

use foldhash::HashMap;

use super::objects::{Heap, WORD};
use super::slots;
use super::threads::PythonThread;
use crate::evidence::{Address, LockWait};

// From `Modules/_threadmodule.c` and `Python/parking_lot.c`, since no header has them. A lock holds
// either a pointer to a semaphore or a `PyMutex`.
const LOCK_AT: u64 = 16;
const OWNER_AT: u64 = 24;
/// A thread that waits for a `PyMutex` keeps its address this far before a semaphore of its own.
const PARKED_BEFORE: u64 = 8;
const LOCK: &str = "_thread.lock";
const REENTRANT_LOCK: &str = "_thread.RLock";
/// It builds events, conditions and `join` from locks that guard nothing.
const THREADING: &str = "/threading.py";
/// The name of its `[[resource]]`.
pub const GIL: &str = "gil";
const MOST_FRAMES_SEARCHED: usize = 256;

pub struct Locks<'a> {
    heap: &'a Heap<'a>,
    /// Each with the kernel's id for it.
    threads: Vec<(&'a PythonThread, Option<u64>)>,
    /// For each lock that a `with` statement has taken, the thread's id.
    entered: OnceCell<HashMap<u64, Option<u64>>>,
}

/// The state of the thread that holds this GIL.
pub fn gil_holder(heap: &Heap, gil: u64) -> Option<u64> {
    heap.pointer(gil, heap.layout.gil_holder)
        .filter(|_| heap.int(gil, heap.layout.gil_locked) == Some(1))
}

impl<'a> Locks<'a> {
    pub fn new(heap: &'a Heap, threads: Vec<(&'a PythonThread, Option<u64>)>) -> Self {
        Locks { heap, threads, entered: Default::default() }
    }

    /// The wait of any thread that sleeps on `futex`, if that is the GIL's.
    pub fn for_gil(&self, futex: u64) -> Option<LockWait> {
        let (layout, gil) = (self.heap.layout, self.threads.last()?.0.gil?);
        (layout.gil_condition..layout.gil_mutex).contains(&futex.checked_sub(gil)?).then_some(())?;
        let holder = gil_holder(self.heap, gil)?;
        let owner = self.threads.iter().find(|(it, _)| it.state == holder).and_then(|it| it.1);
        Some(LockWait {
            address: Some(Address(gil)),
            name: None,
            owner,
            resource: Some(GIL.into()),
        })
    }

    /// The wait of a thread that sleeps on `futex`, if that belongs to a lock that it was handed.
    pub fn for_lock(&self, thread: &PythonThread, futex: u64) -> Option<LockWait> {
        let (heap, semaphore, frame) = (self.heap, futex & !(WORD - 1), thread.frames().next()?);
        let parked_on = heap.word(semaphore.checked_sub(PARKED_BEFORE)?, 0);
        let is_awaited = |lock: &u64| {
            heap.word(*lock, LOCK_AT) == Some(semaphore) || parked_on == lock.checked_add(LOCK_AT)
        };
        let mut handed = slots::stack(heap, frame)?.into_iter().filter_map(|it| self.lock_in(it));
        let lock = handed.find(is_awaited)?;
        let (kind, owner) = if heap.type_of(lock)?.name == REENTRANT_LOCK {
            let ident = heap.pointer(lock, OWNER_AT).filter(|ident| *ident != thread.ident)?;
            // Of a thread that has gone, only Python's number for it is left.
            let owner = self.threads.iter().find(|(it, _)| it.ident == ident);
            ("RLock", owner.map_or(Some(ident), |it| it.1))
        } else {
            let owner = self.entered.get_or_init(|| self.entered()).get(&lock).copied().flatten();
            (owner.is_some() || !frame.code.file.ends_with(THREADING)).then_some(("Lock", owner))?
        };
        let name = Some(format!("the {kind} at {}", Address(lock)));
        Some(LockWait { address: Some(Address(lock)), name, owner, resource: None })
    }

    /// The lock that an object is, or is a method of.
    fn lock_in(&self, object: u64) -> Option<u64> {
        let object = match self.heap.checked(object, "builtin_function_or_method") {
            Some(method) => self.heap.pointer(method, self.heap.layout.method_self)?,
            None => object,
        };
        [LOCK, REENTRANT_LOCK].contains(&&*self.heap.type_of(object)?.name).then_some(object)
    }

    /// A plain lock records no owner, but `with` keeps it on the stack for as long as it holds it.
    fn entered(&self) -> HashMap<u64, Option<u64>> {
        let mut entered = HashMap::default();
        for (thread, id) in &self.threads {
            let frames = thread.frames().take(MOST_FRAMES_SEARCHED);
            let kept = frames.filter_map(|frame| slots::guarded(self.heap, frame)).flatten();
            for lock in kept.filter_map(|object| self.lock_in(object)) {
                // One of two has released it by hand.
                let owner = entered.entry(lock).or_insert(*id);
                *owner = owner.filter(|_| owner == id);
            }
        }
        entered
    }
}
