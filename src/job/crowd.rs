//! Keeps a job with a stack file for each rank small, by sharing names between the files
//! and dropping the lines that tell nothing new.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::evidence::{Evidence, Process, shape};

/// Of stack files that differ only in their numbers, so many keep their lines beside their stacks.
const WITH_LINES: usize = 1000;

#[derive(Default)]
pub struct Crowd {
    /// How many stack files of each shape were read.
    shapes: HashMap<u64, usize>,
    names: HashSet<Arc<str>>,
}

impl Crowd {
    pub fn thinned(&mut self, mut file: Evidence) -> Evidence {
        if let [log] = &mut file.logs[..]
            && !file.processes.is_empty()
            && !file.processes.iter().any(Process::has_failed)
        {
            let shapes = log.lines.iter().map(|line| shape::of(line.text.as_bytes()));
            let count = self.shapes.entry(shapes.fold(0, shape::then)).or_default();
            *count += 1;
            if *count > WITH_LINES {
                log.lines = Vec::new();
                self.share_names(&mut file.processes);
            }
        }
        file
    }

    fn share_names(&mut self, processes: &mut [Process]) {
        for frame in
            processes.iter_mut().flat_map(|it| &mut it.threads).flat_map(|it| &mut it.frames)
        {
            for name in
                [&mut frame.function, &mut frame.module, &mut frame.file].into_iter().flatten()
            {
                match self.names.get(name) {
                    Some(known) => *name = known.clone(),
                    None => self.names.extend([name.clone()]),
                }
            }
        }
    }
}
