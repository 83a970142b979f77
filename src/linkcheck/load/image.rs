//! The outcome of loading: the files that a process would hold, and those that it would lack.

use std::path::PathBuf;

use crate::elf::Machine;
use crate::evidence::Warning;
use crate::linkcheck::dynamic::Object;

pub struct Image {
    pub machine: Machine,
    /// The program, then the rest in the order in which symbols are looked up.
    pub objects: Vec<Loaded>,
    pub failures: Vec<Failure>,
    pub warnings: Vec<Warning>,
}

impl Image {
    pub fn program(&self) -> &Object {
        &self.objects[0].object
    }

    /// The library that answers to a name in `DT_NEEDED` or in a version requirement.
    pub fn named(&self, name: &str) -> Option<&Loaded> {
        self.objects.iter().find(|loaded| loaded.names.contains(name))
    }
}

pub struct Loaded {
    pub object: Object,
    pub role: Role,
    /// The index of the first object that asked for it.
    pub parent: Option<usize>,
    /// Which list of folders had it, such as `RUNPATH`.
    pub found_by: &'static str,
    /// It arrives with a plugin, after the program has started.
    pub late: bool,
    pub(super) names: std::collections::BTreeSet<String>,
    pub(super) identity: (u64, u64),
    /// What `$ORIGIN` stands for.
    pub(super) origin: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Program,
    Interpreter,
    Preload,
    Needed,
    Plugin,
}

pub struct Failure {
    pub name: String,
    pub role: Role,
    /// The index of the object that asked for it.
    pub parent: usize,
    pub problem: Problem,
}

pub enum Problem {
    Missing {
        /// A file of that name that the loader would not come to.
        unsearched: Option<PathBuf>,
        /// Another version of the library.
        similar: Option<PathBuf>,
    },
    /// The only file of that name is for another CPU or word size.
    Foreign { path: PathBuf, machine: Machine },
    /// The search ends at a file that cannot be loaded.
    Unusable { path: PathBuf, reason: String },
}
