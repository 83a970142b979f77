//! Reads listed files in parallel, a job at a time, and goes into archives.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use rayon::prelude::*;

use super::naming::{self, JobPer};
use super::scratch::Scratch;
use super::walk::Entry;
use super::{archive, saved, shard, skip};
use crate::evidence::{Evidence, Warning, WarningCode};
use crate::input::{Input, Kind};
use crate::inspect::Shown;
use crate::job::Analyser;
use crate::rules::RuleSet;
use crate::symbols::{Binaries, SearchPaths};
use crate::triage::{Job, Shard, Skip, Triage};

#[derive(Default)]
pub struct Harvest {
    pub jobs: Vec<Job>,
    /// Triage reports that the user named.
    pub saved: Vec<(String, Triage)>,
    pub warnings: Vec<Warning>,
    pub skipped: Vec<Skip>,
    /// Why files that the user named could not be used, with whether each may be a shard.
    pub refusals: Vec<(Warning, bool)>,
}

impl Harvest {
    fn joined(mut self, other: Harvest) -> Harvest {
        self.jobs.extend(other.jobs);
        self.saved.extend(other.saved);
        self.warnings.extend(other.warnings);
        self.skipped.extend(other.skipped);
        self.refusals.extend(other.refusals);
        self
    }
}

#[derive(Clone)]
pub struct Batch<'a> {
    pub rules: &'a RuleSet,
    pub search: SearchPaths,
    pub shown: Shown,
    pub per: JobPer,
    pub shard: Option<Shard>,
    pub progress: &'a ProgressBar,
}

impl<'a> Batch<'a> {
    pub(super) fn analyser(&self) -> Analyser<'a> {
        Analyser::new(self.rules, Binaries::new(self.search.clone()), self.shown)
    }

    pub(super) fn read(mut self, entries: &[Entry]) -> Harvest {
        let programs = entries.iter().filter(|entry| naming::may_be_program(&entry.name));
        self.search.programs.splice(..0, programs.map(|entry| entry.path.clone()));
        let analyser = self.analyser();
        let mut jobs = BTreeMap::<String, Vec<&Entry>>::new();
        for entry in entries {
            jobs.entry(naming::key(&entry.name, self.per)).or_default().push(entry);
        }
        jobs.retain(|key, _| shard::owns(self.shard, key));
        self.progress.inc_length(jobs.len() as u64);
        let each = jobs.par_iter().map(|(key, files)| self.read_job(key, files, &analyser));
        each.reduce(Harvest::default, Harvest::joined)
    }

    fn read_job(&self, key: &str, files: &[&Entry], analyser: &Analyser) -> Harvest {
        let (mut harvest, mut evidence, mut inputs) =
            (Harvest::default(), Evidence::default(), Vec::new());
        let parts: Vec<_> = files.par_iter().map(|entry| self.read_file(entry, analyser)).collect();
        for (entry, part) in files.iter().zip(parts) {
            match part {
                Ok(Part::Evidence(part)) => {
                    evidence.absorb(part);
                    let message = "its archive holds only a part of it";
                    let cut = || Warning::new(WarningCode::LogTruncated, &entry.name, message);
                    evidence.warnings.extend(entry.is_cut.then(cut));
                    inputs.push(entry.name.clone());
                }
                Ok(Part::Jobs(part)) => harvest = harvest.joined(part),
                Ok(Part::Skipped(why)) => harvest.skipped.push(why),
                Err(_) if !entry.is_named && skip::is_named_as_no_log(&entry.name, self.rules) => {
                    harvest.skipped.push(Skip::NoLog)
                }
                Err(error) => {
                    let warning = Warning::new(
                        WarningCode::UnreadableInput,
                        &entry.name,
                        format!("{error:#}"),
                    );
                    evidence.warnings.push(warning.clone());
                    match entry.is_named {
                        true => harvest.refusals.push((warning, may_be_shard(entry))),
                        false => harvest.warnings.push(warning),
                    }
                }
            }
        }
        if !inputs.is_empty() {
            let (name, report) = (naming::job_name(key, &inputs), analyser.conclude(evidence));
            harvest.jobs.push(Job { name, inputs, fingerprint: None, report });
        }
        self.progress.inc(1);
        harvest
    }

    fn read_file(&self, entry: &Entry, analyser: &Analyser) -> Result<Part> {
        let input = Input::open_as(&entry.path, &entry.name)?;
        if let Some(why) = (!entry.is_named).then(|| skip::reason(&input, self.rules)).flatten() {
            return Ok(Part::Skipped(why));
        }
        Ok(match input.kind {
            Kind::Tar | Kind::Zip if entry.is_in_archive => {
                bail!("an archive inside another is not unpacked")
            }
            Kind::Tar | Kind::Zip => Part::Jobs(self.read_archive(&input)?),
            Kind::Program => Part::Skipped(Skip::Program),
            // What is left of a shard whose task was killed must not pass for a healthy log.
            Kind::Triage | Kind::Text if input.kind == Kind::Triage || has_json_name(entry) => {
                let saved = vec![(entry.name.clone(), saved::triage(&input)?)];
                Part::Jobs(Harvest { saved, ..Harvest::default() })
            }
            _ => Part::Evidence(analyser.read(&input)?),
        })
    }

    fn read_archive(&self, input: &Input) -> Result<Harvest> {
        let scratch = Scratch::new().context("cannot make a temporary folder (see TMPDIR)")?;
        let listing = archive::unpack(input, &scratch)?;
        let mut harvest = Batch { shard: None, ..self.clone() }.read(&listing.entries);
        harvest.warnings.extend(listing.warnings);
        harvest.skipped.extend(listing.skipped.into_iter().map(|(_, why)| why));
        name_after_archive(&mut harvest, &scratch.path, &input.name);
        Ok(harvest)
    }
}

enum Part {
    Evidence(Evidence),
    Jobs(Harvest),
    Skipped(Skip),
}

fn has_json_name(entry: &Entry) -> bool {
    naming::split(&entry.name).1.ends_with(".json")
}

fn may_be_shard(entry: &Entry) -> bool {
    has_json_name(entry) || Input::kind_of(&entry.path) == Some(Kind::Triage)
}

/// The scratch folder's name differs on each run, and means nothing to the reader.
fn name_after_archive(harvest: &mut Harvest, scratch: &Path, archive: &str) {
    let scratch = scratch.to_string_lossy();
    let renamed = |text: &str| text.contains(&*scratch).then(|| text.replace(&*scratch, archive));
    let rename = |text: &mut String| *text = renamed(text).unwrap_or(std::mem::take(text));
    harvest.warnings.iter_mut().for_each(|warning| rename(&mut warning.message));
    for report in harvest.jobs.iter_mut().map(|job| &mut job.report) {
        report.evidence.warnings.iter_mut().for_each(|warning| rename(&mut warning.message));
        let blames = report.diagnoses.iter_mut().flat_map(|diagnosis| &mut diagnosis.blame);
        blames.flat_map(|blame| &mut blame.module).for_each(rename);
        let threads = report.evidence.processes.iter_mut().flat_map(|process| &mut process.threads);
        for module in
            threads.flat_map(|thread| &mut thread.frames).flat_map(|frame| &mut frame.module)
        {
            if let Some(name) = renamed(module) {
                *module = name.into();
            }
        }
    }
}
