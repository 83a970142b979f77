//! `hpcdiag watch`: runs a job, and diagnoses it if it fails, stalls or nears its time limit.

mod follow;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::messages;
use super::options::{self, Site, Symbols};
use super::output::Output;
use super::snapshot::{Looks, duration};
use crate::job::Analyser;
use crate::launch::{CoreFolders, LaunchCommand, Watched};
use crate::symbols::Binaries;

pub const EXAMPLES: &str = "\
Examples:
  hpcdiag watch -- srun ./solver
  hpcdiag watch --stall 20m --kill --output hang.html -- mpirun ./solver
  hpcdiag watch --launcher 'mpirun --map-by ppr:1:node' -- mpirun ./solver

The report goes to standard error. Exit status: the command's; 124 after --kill; 125 if it succeeded
but its output was lost; 126 if it cannot be run, 127 if it is not found; 2 on an error before it starts.";

const EXIT_CANNOT_RUN: u8 = 126;
const EXIT_NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
pub struct Arguments {
    /// The job's command and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    /// Take a snapshot when the job has printed nothing and written no file for this long
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = duration)]
    stall: Duration,
    /// The time that the command has; a snapshot is taken shortly before [default: ask Slurm or PBS]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    deadline: Option<Duration>,
    /// End the job after a snapshot, unless that finds it at work
    #[arg(long)]
    kill: bool,
    /// Reach the job's nodes with this command instead of srun or pbsdsh; it must run its arguments once on each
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
        Ok(job) => Ok(follow::to_its_end(job, &arguments, analyser, cores)),
        Err(error) => {
            let is_absent = error.kind() == ErrorKind::NotFound;
            messages::say(&format!("error: cannot run {}: {error}", program.display()));
            Ok(ExitCode::from(if is_absent { EXIT_NOT_FOUND } else { EXIT_CANNOT_RUN }))
        }
    }
}
