//! Runs one hpcdiag on each of a job's nodes, through `srun` or the launcher that the user names.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::wire::Inbox;
use super::{scheduler, tool};
use crate::evidence::{Host, Warning, WarningCode};
use crate::words::some_of;

/// These join their arguments and give them to a shell on the node.
const REMOTE_SHELLS: [&str; 5] = ["ssh", "rsh", "pdsh", "clush", "dsh"];
/// A step that takes nothing from the job, and whose tasks do not end each other.
const SRUN_OPTIONS: &str = "--overlap --ntasks-per-node=1 --mem=0 --gres=none --mpi=none \
    --cpu-bind=none --kill-on-bad-exit=0 --wait=0 --input=none --export=ALL --job-name=hpcdiag --quiet";
/// srun reads the job's own layout from the others, and would apply it to our step.
const SLURM_VARIABLES_KEPT: [&str; 4] =
    ["SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT"];
const MOST_NODES_NAMED: usize = 50;

/// A command, split into words as a shell would, but never given to one.
#[derive(Clone, Debug)]
pub struct LaunchCommand(String, Vec<String>);

impl FromStr for LaunchCommand {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let words = shlex::split(text).ok_or("a quote is not closed")?;
        let (program, arguments) = words.split_first().ok_or("it names no command")?;
        Ok(LaunchCommand(program.clone(), arguments.into()))
    }
}

/// A way to a job's nodes.
pub struct Route {
    command: Command,
    /// As the job's processes know it.
    pub job: Option<String>,
    /// Slurm's names for the nodes apply, which need not be their host names.
    pub is_slurm: bool,
    /// Empty if nothing lists them.
    nodes: Vec<String>,
}

impl Route {
    pub fn by_srun(id: &str) -> Result<Route> {
        let (job, nodes) = scheduler::slurm_job(id)?;
        let mut command = tool::command("srun");
        tool::drop_variables(&mut command, |name| {
            (name.starts_with("SLURM_") || name.starts_with("SRUN_"))
                && !SLURM_VARIABLES_KEPT.contains(&name)
        });
        let count = nodes.len();
        command
            .args([
                format!("--jobid={job}"),
                format!("--nodes={count}"),
                format!("--ntasks={count}"),
            ])
            .args(SRUN_OPTIONS.split_whitespace());
        Ok(Route { command, job: Some(job), is_slurm: true, nodes })
    }

    pub fn by_launcher(
        LaunchCommand(program, arguments): &LaunchCommand,
        job: Option<&str>,
    ) -> Route {
        let mut command = tool::command(program);
        // Under Slurm, mpirun starts its daemons with srun, which would wait for the job's
        // CPUs and memory.
        command.args(arguments).envs([("SLURM_OVERLAP", "1"), ("SLURM_MEM_PER_NODE", "0")]);
        command.env_remove("SLURM_MEM_PER_CPU").env_remove("SLURM_MEM_PER_GPU");
        Route { command, job: job.map(Into::into), is_slurm: false, nodes: scheduler::own_nodes() }
    }

    /// Gives the nodes' reports, and a warning for those that sent none. Fails if all are silent.
    pub fn gather(
        mut self,
        arguments: &[&str],
        limit: Duration,
    ) -> Result<(Inbox, Option<Warning>)> {
        let program = self.own_program()?;
        let launcher = self.command.get_program().display().to_string();
        let mut inbox = Inbox::default();
        let ending =
            tool::run(self.command.arg(program).args(arguments), limit, |line| inbox.take(line))?;
        let when = ending.timed_out.then(|| format!(" in {} s", limit.as_secs()));
        let why = (!ending.complaints.is_empty()).then(|| format!(" ({})", ending.complaints));
        let how = when.unwrap_or_default() + &why.unwrap_or_default();

        let answered: BTreeSet<Host> = inbox.nodes().map(Host::from).collect();
        let expected = self.nodes.iter().map(String::as_str).chain(inbox.cut_short());
        let silent: BTreeSet<&str> =
            expected.filter(|node| !answered.contains(&Host::from(*node))).collect();
        if answered.is_empty() {
            let named = (!silent.is_empty()).then(|| format!(" of {}", list(&silent)));
            bail!("no node{} answered through {launcher}{how}", named.unwrap_or_default());
        }
        let warning = if !silent.is_empty() {
            Some(format!(
                "{} did not answer{how}, so ranks there are not in this report",
                list(&silent)
            ))
        } else if self.nodes.is_empty() && !ending.succeeded {
            let answered = list(&inbox.nodes().collect());
            Some(format!("{launcher} did not finish{how}, and only {answered} answered"))
        } else {
            None
        };
        let warning =
            warning.map(|message| Warning { code: WarningCode::NodeSilent, source: None, message });
        Ok((inbox, warning))
    }

    fn own_program(&self) -> Result<OsString> {
        let path = env::current_exe().context("cannot find hpcdiag's own program")?;
        let launcher = Path::new(self.command.get_program()).file_name().unwrap_or_default();
        if REMOTE_SHELLS.iter().any(|shell| launcher == *shell) {
            return Ok(shlex::try_quote(&path.to_string_lossy())?.into_owned().into());
        }
        Ok(path.into())
    }
}

fn list(nodes: &BTreeSet<&str>) -> String {
    some_of(&Vec::from_iter(nodes.iter().map(ToString::to_string)), MOST_NODES_NAMED)
}
