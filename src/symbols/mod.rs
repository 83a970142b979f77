//! Finds binaries and debug files, and turns a module and offset into a name, a line and inlined frames.

use std::path::PathBuf;

use crate::evidence::{Blame, Evidence};

/// Where to look for binaries, debug files and sources.
#[derive(Clone, Debug, Default)]
pub struct Search {
    pub exe: Option<PathBuf>,
    pub sysroot: Option<PathBuf>,
    pub lib_paths: Vec<PathBuf>,
    pub debug_dirs: Vec<PathBuf>,
    /// Programs and libraries that a batch came with, matched by build id whatever their names.
    pub programs: Vec<PathBuf>,
    /// Prefixes of recorded source paths, and what to put in their place.
    pub source_maps: Vec<(PathBuf, PathBuf)>,
}

/// The binaries that have been opened so far. One serves all threads, cores and jobs of a run.
pub struct Library {
    search: Search,
}

impl Library {
    pub fn new(search: Search) -> Self {
        Library { search }
    }

    /// Names the frames of printed stacks that give only a module and an offset or address.
    pub fn symbolise_text(&self, _evidence: &mut Evidence) {}

    /// The text of the blamed line, if its file is at hand.
    pub fn source_line(&self, _blame: &Blame) -> Option<String> {
        None
    }
}
