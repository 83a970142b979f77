//! Takes the logs and cores in a folder as one job, unless they show that they are several.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow, bail, ensure};
use rayon::prelude::*;

use super::naming::{self, JobId, JobPer};
use super::skip;
use super::walk::{self, Entry};
use crate::evidence::{Evidence, Warning};
use crate::input::{Input, Kind, name_of};
use crate::job::Analyser;
use crate::rules::RuleSet;
use crate::words::some_of;

const MOST_NAMED: usize = 3;

pub struct Folder {
    name: String,
    /// The logs and cores, by the job that each would be alone.
    parts: BTreeMap<String, Vec<PathBuf>>,
    /// The one that the files' names give.
    id: Option<JobId>,
    /// Among these is perhaps the program of a core.
    pub programs: Vec<PathBuf>,
    warnings: Vec<Warning>,
}

impl Folder {
    pub fn list(path: &Path, rules: &RuleSet) -> Result<Folder> {
        let (name, listing) = (name_of(path), walk::list(&[path.into()]));
        let key = |entry: &Entry| naming::key(&entry.name, JobPer::Auto);
        // Names are looked at first, so that a tree of many jobs is refused at once.
        let alone = listing.entries.iter().filter(|entry| !key(entry).contains('*'));
        let mut ids = BTreeMap::from_iter(
            alone.rev().filter_map(|it| Some((JobId::in_file_name(&it.name)?, &it.name))),
        );
        // Numbers that start at 0 count ranks.
        if ids.contains_key(&JobId(0, None)) {
            ids.clear();
        }
        if ids.len() > 1 {
            return Err(several(&name, ids.into_values().cloned()));
        }
        let is_wanted = |entry: &&Entry| match Input::open(&entry.path) {
            Ok(input) => {
                !matches!(input.kind, Kind::Tar | Kind::Zip)
                    && skip::reason(&input, rules).is_none()
            }
            Err(_) => !skip::is_named_as_no_log(&entry.name, rules),
        };
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        for entry in listing.entries.par_iter().filter(is_wanted).collect::<Vec<_>>() {
            let path = entry.path.strip_prefix(".").unwrap_or(&entry.path);
            parts.entry(key(entry)).or_default().push(path.into());
        }
        if let Some(warning) = listing.warnings.first().filter(|_| parts.is_empty()) {
            bail!("{name} holds no log or core that can be read: {}", warning.message);
        }
        ensure!(!parts.is_empty(), "{name} holds no log or core");
        let programs = listing.entries.iter().filter(|entry| naming::may_be_program(&entry.name));
        let programs = programs.map(|entry| entry.path.clone()).collect();
        Ok(Folder { name, parts, id: ids.into_keys().next(), programs, warnings: listing.warnings })
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> + Clone {
        self.parts.values().flatten()
    }

    pub fn read(self, analyser: &Analyser) -> Result<Evidence> {
        let read = |files: &Vec<PathBuf>| (name_of(&files[0]), analyser.read_each(files));
        let parts: Vec<_> = Vec::from_iter(self.parts.values()).into_par_iter().map(read).collect();
        let jobs = self.told_apart(&parts, analyser);
        if jobs.len() > 1 {
            return Err(several(&self.name, jobs.into_iter()));
        }
        let mut evidence = Evidence { warnings: self.warnings, ..Evidence::default() };
        parts.into_iter().for_each(|(_, part)| evidence.absorb(part));
        Ok(evidence)
    }

    /// A file of each job: by the ids in cores, or else by outputs that each end in a failure of their own.
    fn told_apart(&self, parts: &[(String, Evidence)], analyser: &Analyser) -> Vec<String> {
        let processes = parts.iter().flat_map(|(_, part)| &part.processes);
        let of_cores = processes.filter_map(|it| {
            Some((JobId::in_variable(it.job_id.as_deref()?)?.0, it.source.clone()))
        });
        let mut ids = BTreeMap::from_iter(of_cores);
        // A task of a Slurm array has an id of its own, which its file's name does not show.
        let named = parts.iter().filter_map(|(name, _)| Some((JobId::in_file_name(name)?, name)));
        ids.extend(
            named
                .filter(|(id, _)| Some(*id) == self.id && id.1.is_none())
                .map(|(id, name)| (id.0, name.clone())),
        );
        if self.id.is_some() || ids.len() > 1 {
            return ids.into_values().collect();
        }
        let is_of_a_rank = |name: &str| JobId::in_file_name(name).is_some();
        let outputs = parts.iter().filter(|(name, _)| {
            naming::is_output(name) && naming::hs_err_pid(name).is_none() && !is_of_a_rank(name)
        });
        let outputs: Vec<_> = outputs.collect();
        let folders = BTreeSet::from_iter(outputs.iter().map(|(name, _)| naming::split(name).0));
        let has_failed = |part: &Evidence| analyser.conclude(part.clone()).root_cause().is_some();
        // A job keeps logs in its own folder and below it, but hardly only in folders beside each other.
        let are_apart = folders.len() > 1
            && !folders.first().is_some_and(|top| folders.iter().all(|it| it.starts_with(top)));
        let jobs = outputs
            .par_iter()
            .filter(|(_, part)| are_apart || outputs.len() > 1 && has_failed(part));
        jobs.map(|(name, _)| name.clone()).collect()
    }
}

fn several(folder: &str, files: impl Iterator<Item = String>) -> Error {
    let quoted = shlex::try_quote(folder).unwrap_or(folder.into());
    anyhow!(
        "{folder} holds several jobs ({}); `hpcdiag triage {quoted}` sorts them into bugs, or name one job's files",
        some_of(&Vec::from_iter(files), MOST_NAMED)
    )
}
