//! Where a CI system should pin a failure: at the blamed source line, or else in the log.

use std::path::Path;

use crate::evidence::{Citation, Diagnosis};

pub struct Location {
    /// Relative, if it is under the current folder, which in CI is the checkout.
    pub path: String,
    /// Counts from 1.
    pub line: Option<u64>,
}

impl Location {
    pub fn new(path: &str, line: Option<u64>) -> Location {
        let here = std::env::current_dir().ok().filter(|here| here.parent().is_some());
        let inside = here.and_then(|here| Path::new(path).strip_prefix(here).ok()?.to_str());
        let path = inside.unwrap_or(path).trim_start_matches("./").into();
        Location { path, line: line.filter(|line| *line > 0) }
    }

    pub fn of_citation(cited: &Citation) -> Location {
        Location::new(&cited.source, cited.line)
    }

    pub fn of(failure: &Diagnosis) -> Option<Location> {
        let blame = failure.blame.as_ref();
        let in_source = blame
            .and_then(|blame| Some(Location::new(blame.file.as_ref()?, blame.line.map(u64::from))));
        in_source.or_else(|| failure.evidence.first().map(Location::of_citation))
    }
}
