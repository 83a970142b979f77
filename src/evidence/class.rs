//! Classes of frames, such as an allocator's. The rules say which names are in each.

use std::sync::Arc;

use foldhash::HashMap;

use super::frame::{ClassSet, Frame, Language};

/// The classes that the program itself assigns or relies on. Each has the bit of its place here.
#[derive(Clone, Copy)]
pub enum ClassRole {
    Own,
    Interposer,
    Wrapper,
    Handler,
    Runtime,
    Library,
    Main,
    Entry,
    Abort,
    Trampoline,
    LibcCall,
    LockWait,
    Waiting,
    Parked,
    ChildWait,
    MpiCall,
    MpiCollective,
    MpiSend,
    MpiReceive,
    MpiWork,
    MpiPoll,
    MpiLibrary,
    AbortCall,
    PossibleTrampoline,
    Futex,
    Fork,
    ForkedChild,
    Python,
    Interpreter,
    Allocator,
    AllocatorEntry,
    AllocatorLibrary,
    Allocating,
    Libc,
    TellingModule,
    MpiInternal,
}

impl ClassRole {
    /// As rule files have them, in the order of the variants.
    pub const NAMES: &str = "own interposer wrapper handler runtime library main entry abort signal-trampoline libc-call \
        lock-wait waiting parked child-wait mpi-call mpi-collective mpi-send mpi-receive mpi-work \
        mpi-poll mpi-library abort-call possible-trampoline futex fork forked-child python interpreter \
        allocator allocator-entry allocator-library allocating libc telling-module mpi-internal";

    pub const fn bit(self) -> ClassSet {
        1 << self as u32
    }

    pub fn is_in(self, classes: ClassSet) -> bool {
        classes & self.bit() != 0
    }

    pub fn has(self, frame: &Frame) -> bool {
        self.is_in(frame.classes)
    }
}

/// Which of a frame's names is looked up.
#[derive(Clone, Copy)]
pub enum Named {
    Function,
    Module,
    File,
}

pub trait Classifier: Sync {
    fn classes(&self, named: Named, name: &str) -> ClassSet;
}

/// Remembers the classes of the names that it has seen, since ranks repeat the same few.
pub struct ClassCache<'a> {
    classifier: &'a dyn Classifier,
    seen: [HashMap<Arc<str>, ClassSet>; 3],
}

impl<'a> ClassCache<'a> {
    pub fn new(classifier: &'a dyn Classifier) -> Self {
        ClassCache { classifier, seen: Default::default() }
    }

    pub fn of(&mut self, named: Named, name: &Arc<str>) -> ClassSet {
        let seen = &mut self.seen[named as usize];
        seen.get(name).copied().unwrap_or_else(|| {
            *seen.entry(name.clone()).or_insert(self.classifier.classes(named, name))
        })
    }

    /// The classes that a frame has by one of its names.
    pub fn by(&mut self, named: Named, frame: &Frame) -> ClassSet {
        let name = match named {
            Named::Function => &frame.function,
            Named::Module => &frame.module,
            Named::File => &frame.file,
        };
        let classes = name.as_ref().map_or(0, |name| self.of(named, name));
        match (named, frame.language) {
            // A script's own `read`, `abort` or `main` is not C's.
            (Named::Function, Language::Python) => ClassRole::Python.bit(),
            _ => classes,
        }
    }
}
