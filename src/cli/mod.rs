//! The command line: one file a command.

mod analyse;
mod gate;
mod messages;
mod options;
mod output;
mod rules;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

const EXIT_ERROR: u8 = 2;

/// Says what failed first in an HPC job, why, on what evidence, and what to do.
///
/// Give it any mix of core files, logs, backtraces and saved reports of one job.
#[derive(Parser)]
#[command(
    name = "hpcdiag",
    version,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true
)]
#[command(arg_required_else_help = true, max_term_width = 100, after_help = analyse::EXAMPLES)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    job: analyse::Arguments,
}

#[derive(Subcommand)]
enum Command {
    /// Diagnose a job from its logs and printed stacks
    #[command(after_help = analyse::LOGS_EXAMPLES)]
    Logs(analyse::Arguments),
    /// List, show and test the rules in force
    Rules(rules::Arguments),
}

pub fn run() -> ExitCode {
    dispatch(CommandLine::parse()).unwrap_or_else(|error| {
        messages::error(&error);
        ExitCode::from(EXIT_ERROR)
    })
}

fn dispatch(line: CommandLine) -> Result<ExitCode> {
    match line.command {
        None => analyse::run(line.job),
        Some(Command::Logs(arguments)) => analyse::run(arguments),
        Some(Command::Rules(arguments)) => rules::run(arguments),
    }
}
