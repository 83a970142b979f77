//! `hpcdiag triage PATH...`: many jobs in, a few bugs out.

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::options::Shared;
use super::{gate, messages};
use crate::batch::{self, Batch, JobPer};
use crate::triage::{self, Shard, Triage};

pub const EXAMPLES: &str = "\
Examples:
  hpcdiag triage runs/ -o html=triage.html -o junit=triage.xml
  hpcdiag triage runs/ --fail-on never -o baseline.json
  hpcdiag triage tonight.tar.gz --baseline baseline.json
  srun -n 16 hpcdiag triage runs/ --shard auto --fail-on never -o 'shard-{shard}.json'
  hpcdiag triage shard-*.json

Exit status: 1 if a job failed (with --baseline: of a new bug), 2 on an error or if a PATH cannot be
read, else 0.";

#[derive(clap::Args)]
pub struct Arguments {
    /// Folders, tar or zip archives, logs, cores, or saved reports and shards to merge
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The JSON of an earlier triage; only bugs that it lacks fail the run
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Which files make a job
    #[arg(long, value_name = "UNIT", value_enum, default_value = "auto")]
    job_per: JobPer,
    /// Take only part I of N; `auto` asks the launcher. {shard} in an --output path becomes I
    #[arg(long, value_name = "I/N", value_parser = batch::shard::parse, conflicts_with = "redact")]
    shard: Option<batch::shard::Choice>,
    #[command(flatten)]
    shared: Shared,
}

pub fn run(
    Arguments { paths, baseline, job_per, shard, mut shared }: Arguments,
) -> Result<ExitCode> {
    let inputs: Vec<PathBuf> = paths.iter().chain(&baseline).cloned().collect();
    let rules = shared.load_rules()?;
    let shard = shard.map(|choice| choice.shard(&rules.launchers)).transpose()?;
    let shard = shard.map(|shard| Shard { attach: job_per == JobPer::Auto, ..shard });
    if let Some(shard) = shard {
        shared.output.fill_in("{shard}", &shard.index.to_string());
    }
    shared.check_output(inputs.iter())?;
    let baseline = baseline.as_deref().map(batch::saved::baseline).transpose()?;
    let (search, shown) = (shared.symbols.search()?, shared.symbols.shown());
    let (jobs, warnings, skipped) = {
        let progress = &progress_bar();
        batch::gather(
            &paths,
            Batch { rules: &rules, search, shown, per: job_per, shard, progress },
        )?
    };
    let mut triage = Triage { shard, skipped, ..triage::sort(jobs, warnings, &rules) };
    if let Some(baseline) = baseline {
        baseline.compare(&mut triage, &rules);
    }
    let status = gate::status(trips(&triage, &shared));
    let status = gate::unless_unread(status, &paths, &triage.warnings);
    shared.output.write(&triage)?;
    messages::warnings(&triage.warnings, shared.output.all);
    // Freeing ten thousand reports one by one would only delay the exit.
    std::mem::forget(triage);
    Ok(status)
}

/// It draws only on a terminal, and leaves nothing behind.
fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} jobs, {eta} left");
    let style = style.expect("a valid template");
    ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear)
}

fn trips(triage: &Triage, shared: &Shared) -> bool {
    let new = triage.buckets.iter().filter(|bucket| bucket.new);
    let new: HashSet<&String> = new.map(|bucket| &bucket.fingerprint).collect();
    shared.gate.trips_on_warnings(&triage.warnings)
        || triage.jobs.iter().any(|job| {
            let is_new =
                job.fingerprint.as_ref().is_some_and(|fingerprint| new.contains(fingerprint));
            job.report.root_cause().is_some_and(|failure| shared.gate.trips(failure, is_new, "new"))
                || shared.gate.trips_on_doubt(&job.report)
        })
}
