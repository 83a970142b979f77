//! `hpcdiag FILE...`, `hpcdiag --job ID` and `hpcdiag logs FILE...`: one job in, a diagnosis out.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::gate;
use super::options::Shared;
use crate::batch::{Folder, Scheduled};
use crate::job::GoodRuns;
use crate::launch::{self, JobId};

pub const EXAMPLES: &str = "\
Examples:
  hpcdiag slurm-54442.out
  hpcdiag --job 54442                  # asks Slurm or PBS, and finds the job's files
  hpcdiag runs/0412/                   # the one job in a folder
  hpcdiag core.1803 --exe osscollect
  hpcdiag core.* job.e123 --exe ./solver --sysroot /mnt/node-image

Exit status: 0 if the analysis ran, 1 if --fail-on tripped, 2 on an error.";

pub const LOGS_EXAMPLES: &str = "\
Examples:
  hpcdiag logs job.e123 job.o123
  hpcdiag logs slurm-54442.out --exe ./solver      # turns solver(+0x1287) into a line
  hpcdiag logs slurm-54442.out --good slurm-54101.out --why
  hpcdiag logs rank-*.txt --format dot | dot -Tsvg > ranks.svg
  sacct -j 54442 -l | hpcdiag logs - slurm-54442.out";

#[derive(clap::Args)]
pub struct Arguments {
    /// Cores, logs or saved reports, compressed or not, or the folder of one job; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// A log of a run that went well: lines like its own are noise (repeatable)
    #[arg(long, value_name = "LOG")]
    good: Vec<PathBuf>,
    #[command(flatten)]
    shared: Shared,
}

pub fn run(Arguments { files, good, shared }: Arguments, job: Option<JobId>) -> Result<ExitCode> {
    let rules = shared.load_rules()?;
    let job =
        job.map(|id| Scheduled::find(launch::record_of(&id)?, &id.job, &rules)).transpose()?;
    let (folders, files): (Vec<_>, Vec<_>) = files.into_iter().partition(|path| path.is_dir());
    let folders: Vec<Folder> =
        folders.iter().map(|path| Folder::list(path, &rules)).collect::<Result<_>>()?;
    let named = Vec::from_iter(folders.iter().flat_map(Folder::files).chain(&files).cloned());
    shared.check_output(named.iter().chain(&good).chain(job.iter().flat_map(Scheduled::files)))?;

    let programs = folders.iter().flat_map(|folder| folder.programs.clone()).collect();
    let mut analyser = shared.analyser(&rules, programs)?;
    analyser.good_runs = GoodRuns::read(&good, &rules)?;
    let is_all = job.is_none() && folders.is_empty();
    let mut evidence = if is_all { analyser.read_all(&files)? } else { analyser.read_each(&files) };
    for folder in folders {
        evidence.absorb(folder.read(&analyser)?);
    }
    if let Some(job) = job {
        job.read(&analyser, &named, &mut evidence);
    }
    let report = analyser.conclude(evidence);
    let status =
        gate::unless_unread(shared.finish(&report, &rules)?, &files, &report.evidence.warnings);
    // Freeing a million frames one by one would only delay the exit.
    std::mem::forget((report, analyser));
    std::mem::forget(rules);
    Ok(status)
}
