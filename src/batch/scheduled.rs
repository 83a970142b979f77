//! Finds and reads the files of a job that its scheduler describes.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::attach::mentioned_pids;
use super::naming::{self, JobId};
use super::{skip, walk};
use crate::evidence::{Evidence, Warning, WarningCode};
use crate::input::{Input, Kind, folder_of, name_of};
use crate::job::Analyser;
use crate::launch::{CorePlaces, JobRecord, Stage};
use crate::rules::RuleSet;
use crate::words::some_of;

/// Clocks differ, a large core takes time, and an epilogue writes after the end.
const SLACK: Duration = Duration::from_secs(300);
/// A job often works below the folder that it was submitted from, which may be a whole home.
const DEEPEST: usize = 3;
const MOST_ENTRIES: usize = 50_000;
const MOST_NAMED: usize = 3;

pub struct Scheduled {
    record: JobRecord,
    /// The id as the user wrote it.
    name: String,
    logs: BTreeSet<PathBuf>,
    /// Cores and hs_err files of the job's time, which may be other jobs'.
    remains: BTreeSet<PathBuf>,
    warnings: Vec<Warning>,
}

impl Scheduled {
    pub fn find(record: JobRecord, name: &str, rules: &RuleSet) -> Result<Scheduled> {
        ensure!(
            record.stage != Stage::Waiting,
            "job {name} is waiting to start, so there is nothing to read yet"
        );
        let (logs, remains, warnings) = Default::default();
        let mut job = Scheduled { record, name: name.into(), logs, remains, warnings };
        job.take_outputs();
        job.search(rules);
        if job.logs.is_empty() && job.warnings.is_empty() {
            job.warn(
                WarningCode::OutputMissing,
                format!("no output of job {name} was found; name its files beside --job"),
            );
        }
        Ok(job)
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> + Clone {
        self.logs.iter().chain(&self.remains)
    }

    fn warn(&mut self, code: WarningCode, message: String) {
        self.warnings.push(Warning { code, source: None, message });
    }

    /// A name without the job's id serves each job that is submitted so.
    fn take_outputs(&mut self) {
        for path in BTreeSet::from_iter(self.record.outputs.iter().map(|path| near(path))) {
            let (shown, name) = (name_of(&path), &self.name);
            let message = match path.metadata().and_then(|file| file.modified()) {
                Ok(time) if self.is_late(time) && !self.is_named_for_it(&path) => format!(
                    "{shown} was written after job {name} ended, perhaps by a later job, so it was left out; name it beside --job to have it read"
                ),
                Ok(_) => {
                    self.logs.insert(path);
                    continue;
                }
                // PBS makes no second file for joined streams, and none until the end.
                Err(_)
                    if self.record.stage == Stage::Running
                        || self.record.outputs.iter().any(|it| it.exists()) =>
                {
                    continue;
                }
                Err(error) => format!("cannot read {shown}, the output of job {name}: {error}"),
            };
            self.warn(WarningCode::OutputMissing, message);
        }
    }

    /// Nearer folders go first.
    fn search(&mut self, rules: &RuleSet) {
        let of_outputs = self.record.outputs.iter().map(|path| (folder_of(path).into(), DEEPEST));
        let mut queue: VecDeque<(PathBuf, usize)> =
            self.record.folder.iter().map(|folder| (folder.clone(), 0)).chain(of_outputs).collect();
        let (mut cores, mut entries) = (CorePlaces::here(), 0);
        while let Some((folder, depth)) = queue.pop_front() {
            if entries > MOST_ENTRIES {
                let message = format!(
                    "the search for the job's cores ended after {MOST_ENTRIES} files; name any that is missing beside --job"
                );
                return self.warn(WarningCode::Limit, message);
            }
            let found = cores.files(&folder).into_iter().filter(|(time, _)| self.is_in_time(*time));
            let found: Vec<_> = found.map(|(_, path)| near(&path)).collect();
            self.remains.extend(found);
            cores.drop_shared();
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                entries += 1;
                let path = entry.path();
                match entry.file_type() {
                    _ if walk::is_hidden(&path) => {}
                    Ok(kind) if kind.is_dir() && depth < DEEPEST => {
                        queue.push_back((path, depth + 1))
                    }
                    Ok(kind) if kind.is_file() => self.consider(&path, rules),
                    _ => {}
                }
            }
        }
    }

    fn consider(&mut self, path: &Path, rules: &RuleSet) {
        let is_in_time =
            || path.metadata().and_then(|it| it.modified()).is_ok_and(|it| self.is_in_time(it));
        let is_a_log = || {
            Input::open(path)
                .is_ok_and(|it| it.kind == Kind::Text && skip::reason(&it, rules).is_none())
        };
        if naming::hs_err_pid(&name_of(path)).is_some() {
            if is_in_time() {
                self.remains.insert(near(path));
            }
        } else if self.is_named_for_it(path) && is_in_time() && is_a_log() {
            self.logs.insert(near(path));
        }
    }

    fn is_named_for_it(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_digit = |letter: char| letter.is_ascii_digit();
        self.record.spellings.iter().flat_map(|id| name.match_indices(id)).any(|(at, id)| {
            !name[..at].ends_with(is_digit) && !name[at + id.len()..].starts_with(is_digit)
        })
    }

    fn is_late(&self, time: SystemTime) -> bool {
        self.record.ended.is_some_and(|end| time.duration_since(end).is_ok_and(|by| by > SLACK))
    }

    fn is_in_time(&self, time: SystemTime) -> bool {
        let is_early = |start: SystemTime| start.duration_since(time).is_ok_and(|by| by > SLACK);
        !self.record.started.is_some_and(is_early) && !self.is_late(time)
    }

    /// Adds the job's record and files to `evidence`, which holds the files `named`.
    pub fn read(mut self, analyser: &Analyser, named: &[PathBuf], evidence: &mut Evidence) {
        let named = BTreeSet::from_iter(named.iter().filter_map(|path| path.canonicalize().ok()));
        for files in [&mut self.logs, &mut self.remains] {
            files.retain(|path| !path.canonicalize().is_ok_and(|path| named.contains(&path)));
        }
        if !named.is_empty() {
            self.warnings.retain(|warning| warning.code != WarningCode::OutputMissing);
        }
        if self.record.stage == Stage::Running {
            let message = format!(
                "job {0} is still running; `hpcdiag snapshot --job {0}` shows where it stands, and whether it is stuck",
                self.name
            );
            self.warn(WarningCode::JobRunning, message);
        } else {
            evidence.absorb(analyser.read_text(&self.record.query, self.record.text.as_bytes()));
        }
        evidence.absorb(analyser.read_each(&Vec::from_iter(self.logs.iter().cloned())));
        // A JVM's core may be named only by its hs_err file, so that goes first.
        let (hs_errs, cores): (Vec<_>, Vec<_>) = self
            .remains
            .iter()
            .cloned()
            .partition(|path| naming::hs_err_pid(&name_of(path)).is_some());
        let cores = cores.into_iter().filter(|path| Input::kind_of(path) == Some(Kind::Core));
        let mut untied = self.take_own(&hs_errs, analyser, evidence);
        untied.extend(self.take_own(&Vec::from_iter(cores), analyser, evidence));
        if !untied.is_empty() {
            let message = format!(
                "nothing but its time ties {} to job {}; name it beside --job to have it read",
                some_of(&untied, MOST_NAMED),
                self.name
            );
            self.warn(WarningCode::CoresSkipped, message);
        }
        evidence.warnings.append(&mut self.warnings);
    }

    /// Jobs often share a folder. Gives the names of the files that say nothing of whose they are.
    fn take_own(
        &self,
        paths: &[PathBuf],
        analyser: &Analyser,
        evidence: &mut Evidence,
    ) -> Vec<String> {
        let (pids, own) = (mentioned_pids(evidence), JobId::in_variable(&self.record.id));
        let read = |path: &PathBuf| {
            let (name, part) = (name_of(path), analyser.read_each(std::slice::from_ref(path)));
            let process = part.processes.first();
            let pid = naming::hs_err_pid(&name).or(process.and_then(|process| process.pid));
            match process.and_then(|process| process.job_id.as_deref()) {
                Some(id) if JobId::in_variable(id) != own => None,
                None if !pid.is_some_and(|pid| pids.contains_key(&pid)) => Some(Err(name)),
                _ => Some(Ok(part)),
            }
        };
        let parts: Vec<_> = paths.par_iter().filter_map(read).collect();
        parts.into_iter().filter_map(|part| part.map(|part| evidence.absorb(part)).err()).collect()
    }
}

/// Reports cite a file below the user's folder by its short name.
fn near(path: &Path) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).into()
}
