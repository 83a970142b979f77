//! `hpcdiag FILE...` and `hpcdiag logs FILE...`: the files of one job in, a diagnosis out.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::gate;
use super::options::Shared;
use crate::job::GoodRuns;

pub const EXAMPLES: &str = "\
Examples:
  hpcdiag core.1803 --exe osscollect
  hpcdiag core.* job.e123 --exe ./solver --sysroot /mnt/node-image
  hpcdiag logs job.e123 job.o123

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
    /// Cores, logs or saved reports, compressed or not; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// A log of a run that went well: lines like its own are noise (repeatable)
    #[arg(long, value_name = "LOG")]
    good: Vec<PathBuf>,
    #[command(flatten)]
    shared: Shared,
}

pub fn run(Arguments { files, good, shared }: Arguments) -> Result<ExitCode> {
    let rules = shared.start(&[files.as_slice(), &good].concat())?;
    let mut analyser = shared.analyser(&rules)?;
    analyser.good_runs = GoodRuns::read(&good, &rules)?;
    let report = analyser.conclude(analyser.read_all(&files)?);
    let status = gate::unless_unread(shared.finish(&report)?, &files, &report.evidence.warnings);
    // Freeing a million frames one by one would only delay the exit.
    std::mem::forget((report, analyser));
    std::mem::forget(rules);
    Ok(status)
}
