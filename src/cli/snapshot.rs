//! `hpcdiag snapshot`: the stacks of a running job, and why it is stuck.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::options::{self, Shared, Symbols};
use crate::job::live::{self, Request, Sampling};
use crate::launch::{JobId, LaunchCommand, Route, wire};
use crate::live::Selection;
use crate::symbols::Binaries;

pub const EXAMPLES: &str = "\
Examples:
  hpcdiag snapshot 4021                      # a process or an mpirun, with its children
  hpcdiag snapshot --job 54442               # every node of a Slurm or PBS job
  hpcdiag snapshot --job 123 --launcher 'pdsh -w n[01-16]'

The job runs on. Exit status: 0 if it was read, 1 if --fail-on tripped, 2 on an error.";

const MOST_SAMPLES: i64 = 100;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct Arguments {
    /// Processes on this node; their children are read too
    #[arg(value_name = "PID", group = "what", conflicts_with_all = ["job", "launcher"])]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(i32::MAX)))]
    pids: Vec<u32>,
    /// A Slurm or PBS job, or one step of it as JOB.STEP; its nodes are reached with srun, pbsdsh or ssh
    #[arg(long, value_name = "ID", group = "what")]
    job: Option<JobId>,
    /// Reach the nodes with this command instead; it must run its arguments once on each
    #[arg(long, value_name = "COMMAND", group = "what")]
    launcher: Option<LaunchCommand>,
    #[arg(long, hide = true, group = "what")]
    node: Option<String>,
    #[command(flatten)]
    looks: Looks,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
pub struct Looks {
    /// Look N times, to tell stuck from slow
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MOST_SAMPLES))]
    samples: u32,
    /// The time from one sample to the next
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = duration)]
    interval: Duration,
    /// How long to wait for the nodes, beyond the time that sampling takes
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    pub timeout: Duration,
}

impl Looks {
    pub fn sampling(&self, symbols: &Symbols) -> Sampling {
        Sampling { count: self.samples, interval: self.interval, shown: symbols.shown() }
    }
}

/// `90`, `0.5`, `10m` or `1h30m`.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    const A_YEAR: Duration = Duration::from_secs(366 * 24 * 3600);
    let of_seconds = || Duration::try_from_secs_f64(text.parse().ok()?).ok();
    of_seconds()
        .or_else(|| humantime::parse_duration(text).ok())
        .filter(|time| !time.is_zero() && *time <= A_YEAR)
        .ok_or("write a time above zero, such as 30s, 10m or 1h30m")
}

pub fn run(Arguments { pids, job, launcher, node, looks, shared }: Arguments) -> Result<ExitCode> {
    if let Some(word) = node {
        let request: Request = wire::unpack(&word)?;
        options::start_workers(shared.workers)?;
        live::answer(&request, &Binaries::new(request.search.clone()))?;
        return Ok(ExitCode::SUCCESS);
    }
    let rules = shared.start(&[])?;
    let analyser = shared.analyser(&rules, Vec::new())?;
    let route = match (&launcher, &job) {
        (Some(launcher), _) => Some(Route::by_launcher(launcher, job.as_ref().map(|id| &*id.job))?),
        (None, Some(id)) => Some(Route::to_job(id)?),
        (None, None) => None,
    };
    let (sampling, launchers) = (looks.sampling(&shared.symbols), &rules.launchers);
    let evidence = match route {
        Some(route) => {
            let (part, search) = ((job.and_then(|id| id.step), None), shared.symbols.search()?);
            live::on_nodes(route, part, sampling, search, launchers, looks.timeout)?
        }
        None => live::here(&Selection::Trees(pids), sampling, &analyser.binaries, launchers),
    };
    let report = analyser.conclude(live::require_processes(evidence)?);
    let status = shared.finish(&report, &rules);
    // Freeing it all would only delay the exit.
    std::mem::forget((report, analyser));
    status
}
