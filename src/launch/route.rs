//! Chooses the commands that reach a job's nodes: the user's launcher, or one that its scheduler has.

use std::collections::BTreeMap;
use std::env;
use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::notation::JobId;
use super::{pbs, scheduler, tool};
use crate::evidence::Host;
use crate::live::host_name;

/// These join their arguments and give them to a shell on the node.
const REMOTE_SHELLS: [&str; 5] = ["ssh", "rsh", "pdsh", "clush", "dsh"];
/// A step that takes nothing from the job, and whose tasks do not end each other.
const SRUN_OPTIONS: &str = "--overlap --ntasks-per-node=1 --mem=0 --gres=none --mpi=none \
    --cpu-bind=none --kill-on-bad-exit=0 --wait=0 --input=none --export=ALL --job-name=hpcdiag --quiet";
/// srun reads the job's own layout from the others, and would apply it to our step.
const SLURM_VARIABLES_KEPT: [&str; 4] =
    ["SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT"];
/// For `sh -c`: runs the other arguments with their output in the file that the first one names.
const INTO_A_FILE: &str = r#"exec "$@" >"$0""#;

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
    /// The program that it goes through.
    pub(super) launcher: String,
    pub(super) starts: Vec<Start>,
    /// As the job's processes know it.
    pub job: Option<String>,
    /// Slurm's names for the nodes apply, which need not be their host names.
    pub is_slurm: bool,
    /// Empty if nothing lists them.
    pub(super) nodes: Vec<String>,
    /// It is removed with the route.
    _replies: Option<TempDir>,
}

/// A command that runs hpcdiag on one node or on all, once that has been given its arguments.
pub(super) struct Start {
    pub command: Command,
    /// Where the answer arrives, if not on standard output.
    pub reply: Option<PathBuf>,
}

impl Start {
    fn new(mut command: Command) -> Result<Start> {
        let path = env::current_exe().context("cannot find hpcdiag's own program")?;
        let launcher = Path::new(command.get_program()).file_name().unwrap_or_default();
        if REMOTE_SHELLS.iter().any(|shell| launcher == *shell) {
            command.arg(&*shlex::try_quote(&path.to_string_lossy())?);
        } else {
            command.arg(path);
        }
        Ok(Start { command, reply: None })
    }
}

impl Route {
    /// By what its scheduler has.
    pub fn to_job(id: &JobId) -> Result<Route> {
        if pbs::own_job().is_some_and(|own| own.is(id)) && env::var_os("SLURM_JOB_ID").is_none() {
            Route::within_pbs(Some(&id.job))
        } else if scheduler::is_of_pbs(id) {
            Route::by_ssh(pbs::hosts(&id.job)?, Some(&id.job))
        } else {
            Route::by_srun(&id.job)
        }
    }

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
        Ok(Route { is_slurm: true, ..Route::to_all(command, nodes, Some(&job))? })
    }

    pub fn by_launcher(
        LaunchCommand(program, arguments): &LaunchCommand,
        job: Option<&str>,
    ) -> Result<Route> {
        // Only Torque's `-o` has it return what its tasks print.
        if program == "pbsdsh"
            && !arguments.iter().any(|it| it.starts_with('-') && it.contains('o'))
        {
            return Route::within_pbs(job);
        }
        let mut command = tool::command(program);
        // Under Slurm, mpirun starts its daemons with srun, which would wait for the job's
        // CPUs and memory.
        command.args(arguments).envs([("SLURM_OVERLAP", "1"), ("SLURM_MEM_PER_NODE", "0")]);
        command.env_remove("SLURM_MEM_PER_CPU").env_remove("SLURM_MEM_PER_GPU");
        Route::to_all(command, scheduler::own_nodes(), job)
    }

    /// `pbsdsh -n PLACE --` means the same in OpenPBS and Torque. It sends a task's output to the
    /// job's own file, so the answers come back through a folder that the nodes share.
    pub fn within_pbs(job: Option<&str>) -> Result<Route> {
        let places = pbs::own_places().context("cannot read the job's nodes from PBS_NODEFILE")?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(".hpcdiag-").permissions(Permissions::from_mode(0o700));
        let mut shared = ["PBS_O_WORKDIR", "HOME"].into_iter().filter_map(env::var_os);
        let replies = shared
            .find_map(|folder| builder.tempdir_in(folder).ok())
            .context("neither PBS_O_WORKDIR nor HOME takes a folder for the nodes' answers")?;
        let route = Route::to_each("pbsdsh", places, job, |mut command, place, _| {
            let reply = replies.path().join(place.to_string());
            File::create(&reply).with_context(|| format!("cannot create {}", reply.display()))?;
            command
                .args(["-n", &place.to_string(), "--", "/bin/sh", "-c", INTO_A_FILE])
                .arg(&reply);
            Ok(Start { reply: Some(reply), ..Start::new(command)? })
        })?;
        Ok(Route { _replies: Some(replies), ..route })
    }

    /// PBS starts tasks only for a caller inside the job.
    fn by_ssh(hosts: Vec<String>, job: Option<&str>) -> Result<Route> {
        Route::to_each("ssh", hosts, job, |mut command, _, host| {
            command.args(["-o", "BatchMode=yes", host]);
            Start::new(command)
        })
    }

    fn to_all(command: Command, nodes: Vec<String>, job: Option<&str>) -> Result<Route> {
        let launcher = command.get_program().display().to_string();
        Ok(Route::new(launcher, vec![Start::new(command)?], nodes, job))
    }

    /// `start` is given each other host, and its first place in the list. This one needs no launcher.
    fn to_each(
        launcher: &str,
        places: Vec<String>,
        job: Option<&str>,
        start: impl Fn(Command, usize, &str) -> Result<Start>,
    ) -> Result<Route> {
        let firsts: BTreeMap<&str, usize> =
            places.iter().enumerate().rev().map(|(place, host)| (host.as_str(), place)).collect();
        let here = Host::from(host_name());
        let starts = firsts.iter().map(|(host, place)| {
            if Host::from(*host) == here {
                Start::new(tool::command("env"))
            } else {
                start(tool::command(launcher), *place, host)
            }
        });
        let nodes = firsts.keys().map(|host| host.to_string()).collect();
        Ok(Route::new(launcher.into(), starts.collect::<Result<_>>()?, nodes, job))
    }

    fn new(launcher: String, starts: Vec<Start>, nodes: Vec<String>, job: Option<&str>) -> Route {
        Route { launcher, starts, nodes, job: job.map(Into::into), is_slurm: false, _replies: None }
    }
}
