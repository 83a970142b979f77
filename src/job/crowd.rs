//! Keeps a job with a stack file for each rank small, by dropping the lines that tell nothing new.

use foldhash::HashMap;

use crate::evidence::{Evidence, Process, shape};

/// Of stack files that differ only in their numbers, so many keep their lines beside their stacks.
const WITH_LINES: usize = 1000;

/// How many stack files of each shape were read.
#[derive(Default)]
pub struct Crowd(HashMap<u64, usize>);

impl Crowd {
    pub fn thinned(&mut self, mut file: Evidence) -> Evidence {
        if let [log] = &mut file.logs[..]
            && !file.processes.is_empty()
            && !file.processes.iter().any(Process::has_failed)
        {
            let shapes = log.lines.iter().map(|line| shape::of(line.text.as_bytes()));
            let count = self.0.entry(shapes.fold(0, shape::then)).or_default();
            *count += 1;
            if *count > WITH_LINES {
                log.lines = Vec::new();
            }
        }
        file
    }
}
