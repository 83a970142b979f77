//! `hpcdiag watch`: runs a job, and diagnoses it if it fails, stalls or nears its time limit.

use std::env;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::num::NonZeroUsize;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};
use std::time::Duration;

use anyhow::Result;

use super::messages;
use super::options::{self, Site, Symbols};
use super::output::Output;
use super::snapshot::{Looks, duration};
use crate::evidence::{Evidence, Warning, WarningCode};
use crate::job::{Analyser, live, watched};
use crate::launch::{Alarm, Alarms, CoreFolders, LaunchCommand, Route, Watched, own_nodes};
use crate::live::Selection;
use crate::symbols::Binaries;

pub const EXAMPLES: &str = "\
Examples:
  hpcdiag watch -- srun ./solver
  hpcdiag watch --stall 20m --kill --output hang.html -- mpirun ./solver
  hpcdiag watch --launcher 'pbsdsh -u' -- mpirun ./solver

The report goes to standard error. Exit status: the command's; 124 after --kill; 126 if the command
cannot be run, 127 if it is not found; 2 on an error before it starts.";

const EXIT_KILLED: u8 = 124;
const EXIT_CANNOT_RUN: u8 = 126;
const EXIT_NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
pub struct Arguments {
    /// The job's command and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    /// Take a snapshot when there has been no output for this long
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = duration)]
    stall: Duration,
    /// The time that the command has; a snapshot is taken shortly before [default: ask Slurm or PBS]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    deadline: Option<Duration>,
    /// End the job after a snapshot
    #[arg(long)]
    kill: bool,
    /// Reach the job's nodes with this command instead of srun; it must run its arguments once on each
    #[arg(long, value_name = "COMMAND")]
    launcher: Option<LaunchCommand>,
    #[command(flatten)]
    looks: Looks,
    #[command(flatten)]
    symbols: Symbols,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    site: Site,
    /// Use at most N threads [default: the CPUs at hand, up to 8]
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroUsize>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let held = Watched::hold_signals()?;
    options::start_workers(arguments.workers)?;
    arguments.output.check(arguments.symbols.exe.iter())?;
    let rules = arguments.site.load()?;
    let binaries = Binaries::new(arguments.symbols.search()?);
    let analyser = Analyser::new(&rules, binaries, arguments.symbols.shown());
    let cores = CoreFolders::note();
    let program = &arguments.command[0];
    match Watched::start(program, &arguments.command[1..], held) {
        Ok(job) => Ok(Watch { arguments: &arguments, analyser, cores, job }.follow()),
        Err(error) => {
            let is_absent = error.kind() == ErrorKind::NotFound;
            messages::say(&format!("error: cannot run {}: {error}", program.display()));
            Ok(ExitCode::from(if is_absent { EXIT_NOT_FOUND } else { EXIT_CANNOT_RUN }))
        }
    }
}

/// Once the command runs, no error of ours may end it or change its status.
struct Watch<'a> {
    arguments: &'a Arguments,
    analyser: Analyser<'a>,
    cores: CoreFolders,
    job: Watched,
}

impl Watch<'_> {
    fn follow(mut self) -> ExitCode {
        let mut alarms = Alarms::new(self.arguments.stall, self.arguments.deadline);

        let mut is_explained = false;
        let status = loop {
            if let Some(status) = self.job.wait(alarms.patience(self.job.silent_since())) {
                break status;
            }
            let Some(alarm) = alarms.due(self.job.silent_since()) else { continue };
            let when = |time: Duration| humantime::format_duration(time).to_string();
            messages::say(&match alarm {
                Alarm::Stall => {
                    format!("no output for {}; taking a snapshot", when(self.arguments.stall))
                }
                Alarm::Deadline(left) => {
                    format!("{} before the time limit; taking a snapshot", when(left))
                }
            });
            let silent_since = self.job.silent_since();
            let evidence = self.snapshot();
            if let Some(status) = self.job.wait(Duration::ZERO) {
                messages::say("the command has ended meanwhile");
                break status;
            }
            is_explained = self.report(evidence);
            let has_resumed = alarm == Alarm::Stall && self.job.silent_since() > silent_since;
            if self.arguments.kill && !has_resumed {
                messages::say("ending the job, as --kill asks");
                self.job.end();
                return ExitCode::from(EXIT_KILLED);
            }
            messages::say("the job runs on");
        };
        for relay in &self.job.relays {
            if let Some(failure) = &relay.flow().failure {
                messages::say(&format!(
                    "warning: some of the command's {} was lost: {failure}",
                    relay.name
                ));
            }
        }
        // That a hung job was ended at last must not replace the report of why it hung.
        let is_told = is_explained && (self.job.was_told_to_end || was_ended(status));
        if !status.success() && !is_told && !is_by_choice(status) {
            self.report(watched::ending(status));
        }
        Watched::pass_status(status)
    }

    /// Of all the job's nodes, or failing that of what the command started on this one.
    fn snapshot(&self) -> Evidence {
        let Arguments { looks, symbols, .. } = self.arguments;
        let sampling = looks.sampling(symbols);
        let launchers = &self.analyser.rules.launchers;
        let part = (None, Some(self.job.mark.clone()));
        let afar = self.route().and_then(|route| match route {
            Some(route) => {
                live::on_nodes(route, part, sampling, symbols.search()?, launchers, looks.timeout)
            }
            None => Ok(Evidence::default()),
        });
        let mut evidence = afar.unwrap_or_else(|error| {
            let message = format!("only this node was looked at: {error:#}");
            let warnings = vec![Warning { code: WarningCode::NodeSilent, source: None, message }];
            Evidence { warnings, ..Evidence::default() }
        });
        if evidence.processes.is_empty() {
            let selection = Selection::Trees(vec![std::process::id()]);
            evidence.absorb(live::here(&selection, sampling, &self.analyser.binaries, launchers));
        }
        evidence
    }

    fn route(&self) -> Result<Option<Route>> {
        let slurm_job = env::var("SLURM_JOB_ID").ok();
        match (&self.arguments.launcher, slurm_job) {
            // Ranks that were started through ssh know no job id.
            (Some(launcher), _) => Ok(Some(Route::by_launcher(launcher, None))),
            (None, Some(_)) if is_a_task() => Ok(None),
            (None, Some(id)) => Route::by_srun(&id).map(Some),
            (None, None) if own_nodes().len() > 1 => {
                anyhow::bail!("pass --launcher to reach the others")
            }
            (None, None) => Ok(None),
        }
    }

    /// Adds the output and any new cores. Says whether a cause was found.
    fn report(&self, mut evidence: Evidence) -> bool {
        evidence.absorb(watched::remains(&self.analyser, &self.job, &self.cores));
        let report = self.analyser.conclude(evidence);
        if let Err(error) = self.arguments.output.write_or(&report, io::stderr()) {
            messages::error(&error);
        }
        messages::warnings(&report.evidence.warnings, self.arguments.output.all);
        report.root_cause().is_some()
    }
}

/// As in `srun hpcdiag watch -- ./solver`, where each of many has one rank to look after.
fn is_a_task() -> bool {
    let tasks = env::var("SLURM_STEP_NUM_TASKS").ok().and_then(|tasks| tasks.parse::<u32>().ok());
    tasks.is_some_and(|tasks| tasks > 1)
}

fn was_ended(status: ExitStatus) -> bool {
    let signal = status.signal().or(status.code().map(|code| code - 128));
    signal.is_some_and(|signal| [libc::SIGTERM, libc::SIGKILL].contains(&signal))
}

/// Ctrl-C, or a reader such as `head` that has seen enough.
fn is_by_choice(status: ExitStatus) -> bool {
    status.signal().is_some_and(|signal| [libc::SIGINT, libc::SIGPIPE].contains(&signal))
}
