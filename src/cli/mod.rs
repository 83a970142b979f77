//! The command line: one file a command.

mod analyse;
mod check;
mod gate;
mod generate;
mod messages;
mod options;
mod output;
mod rules;
mod snapshot;
mod triage;
mod watch;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::launch::JobId;

/// Says what failed first in an HPC job, why, on what evidence, and what to do.
///
/// Give it a job's id, its folder, or any mix of its cores, logs, backtraces and saved reports.
#[derive(Parser)]
#[command(
    name = "hpcdiag",
    version,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true
)]
#[command(arg_required_else_help = true, max_term_width = 100, after_help = analyse::EXAMPLES)]
#[command(mut_arg("files", |files| files.required(false).required_unless_present("job")))]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    /// A Slurm or PBS job: its record, its output, its cores and its hs_err files are read
    #[arg(long, value_name = "ID")]
    job: Option<JobId>,
    #[command(flatten)]
    inputs: analyse::Arguments,
}

#[derive(Subcommand)]
enum Command {
    /// Diagnose a job from its logs and printed stacks
    #[command(after_help = analyse::LOGS_EXAMPLES)]
    Logs(analyse::Arguments),
    /// Sort many jobs into a few bugs, and fail only on a new one
    #[command(after_help = triage::EXAMPLES)]
    Triage(triage::Arguments),
    /// Read the stacks of a running job, and say why it is stuck
    #[command(after_help = snapshot::EXAMPLES)]
    Snapshot(snapshot::Arguments),
    /// Run a job, and diagnose it if it fails, stalls or nears its time limit
    #[command(after_help = watch::EXAMPLES)]
    Watch(watch::Arguments),
    /// Find missing libraries, symbol clashes and risky preloads, without running the program
    #[command(after_help = check::EXAMPLES)]
    Check(check::Arguments),
    /// List, show and test the rules in force
    Rules(rules::Arguments),
    /// Print a script that makes a shell complete hpcdiag's commands
    #[command(after_help = generate::COMPLETIONS_EXAMPLES)]
    Completions(generate::Completions),
    /// Write the man pages
    #[command(after_help = generate::MANUAL_EXAMPLES)]
    Manual(generate::Manual),
}

pub fn run() -> ExitCode {
    dispatch(CommandLine::parse()).unwrap_or_else(|error| {
        messages::error(&error);
        ExitCode::from(gate::EXIT_ERROR)
    })
}

fn dispatch(line: CommandLine) -> Result<ExitCode> {
    match line.command {
        None => analyse::run(line.inputs, line.job),
        Some(Command::Logs(arguments)) => analyse::run(arguments, None),
        Some(Command::Snapshot(arguments)) => snapshot::run(arguments),
        Some(Command::Watch(arguments)) => watch::run(arguments),
        Some(Command::Check(arguments)) => check::run(arguments),
        Some(Command::Triage(arguments)) => triage::run(arguments),
        Some(Command::Rules(arguments)) => rules::run(arguments),
        Some(Command::Completions(shell)) => generate::completions(shell, CommandLine::command()),
        Some(Command::Manual(folder)) => generate::manual(folder, CommandLine::command()),
    }
}
