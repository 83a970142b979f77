//! Chooses the processes to look at: a job's ranks and their children, not what launched them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::procfs::{Stat, Task};

/// Set for what hpcdiag starts for its own ends, which is thus no part of the job.
pub const PROBE_VARIABLE: &str = "HPCDIAG_PROBE";
/// Set for a watched command, to tell its ranks from others in the same allocation.
pub const WATCH_VARIABLE: &str = "HPCDIAG_WATCH";

const JOB_VARIABLES: [&str; 4] = ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"];
/// These carry a rank's variables without being one. The kernel keeps 15 bytes of a name.
const LAUNCHERS: &str = "srun mpirun mpiexec orterun orted prterun prted prte hydra_pmi_proxy \
    hydra_bstrap_pr pmi_proxy mpispawn mpirun_rsh aprun palsd jsrun flux-shell pbsdsh pbs_demux \
    slurmstepd torchrun pt_elastic hpcdiag";
/// Slurm numbers its batch, extern and interactive steps from the top, and they run no ranks.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;
/// Reading an environment takes a lock that a process can hold while its file system hangs.
const LONGEST_READ: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Scope {
    /// These processes and their descendants.
    Trees(Vec<u32>),
    /// This node's part of a job; without an id, the user's processes that are in no other job than ours.
    Job { id: Option<String>, step: Option<String>, watch: Option<String> },
}

pub struct Member {
    pub pid: u32,
    pub parent: u32,
    /// `NAME=value` entries, each ended by a zero byte.
    pub environment: Vec<u8>,
    /// Whatever its variables say, it is no rank.
    pub is_launcher: bool,
    started: u64,
}

impl Member {
    /// Its id has not passed to another process.
    pub fn is_present(&self) -> bool {
        Task(self.pid).stat().is_some_and(|stat| stat.started == self.started)
    }

    fn variable(&self, name: &str) -> Option<&str> {
        let mut entries = self.environment.split(|byte| *byte == 0);
        let value =
            entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
        str::from_utf8(value?).ok()
    }

    fn jobs(&self) -> impl Iterator<Item = &str> {
        JOB_VARIABLES.iter().filter_map(|name| self.variable(name))
    }

    /// PBS adds its server's name to the number that users know a job by.
    fn is_of_job(&self, id: &str) -> bool {
        self.jobs().any(|own| {
            own.strip_prefix(id).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
    }
}

type Table = BTreeMap<Task, Stat>;

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// In order of pid. Launchers are marked, since they are wanted only if there is nothing else.
pub fn members(scope: &Scope) -> Vec<Member> {
    let table = table();
    let mut members = match scope {
        Scope::Trees(roots) => {
            let process_of = |id: &u32| Task(*id).status("Tgid").map(Task);
            read_members(&table, below(&table, roots.iter().filter_map(process_of).collect()))
        }
        Scope::Job { id, step, watch } => {
            let us = nix::unistd::geteuid();
            let may_read = |task: &Task| {
                us.is_root() && id.is_some() || task.status("Uid") == Some(us.as_raw())
            };
            let mut all = read_members(&table, table.keys().copied().filter(may_read).collect());
            keep_job(&mut all, id.as_deref(), step.as_deref(), watch.as_deref());
            all
        }
    };
    mark_launchers(&mut members, &table);
    members.retain(|member| {
        member.pid != std::process::id() && member.variable(PROBE_VARIABLE).is_none()
    });
    members
}

/// The living processes below `root`.
pub fn descendants(root: u32) -> Vec<u32> {
    let found = below(&table(), vec![Task(root)]).into_iter();
    found
        .filter(|task| task.0 != root && task.living_thread().is_some())
        .map(|task| task.0)
        .collect()
}

fn table() -> Table {
    Task::all().into_iter().filter_map(|task| Some((task, task.stat()?))).collect()
}

fn below(table: &Table, mut pending: Vec<Task>) -> BTreeSet<Task> {
    let families: BTreeSet<_> = table.iter().map(|(task, stat)| (stat.parent, *task)).collect();
    let mut found = BTreeSet::new();
    while let Some(task) = pending.pop() {
        if found.insert(task) {
            let children = families.range((task, Task(0))..=(task, Task(u32::MAX)));
            pending.extend(children.map(|(_, child)| *child));
        }
    }
    found
}

fn read_members(table: &Table, tasks: BTreeSet<Task>) -> Vec<Member> {
    let tasks: Vec<Task> = tasks.into_iter().collect();
    let members = tasks.iter().zip(environments(&tasks)).filter_map(|(task, environment)| {
        let Stat { parent, started, .. } = *table.get(task)?;
        Some(Member { pid: task.0, parent: parent.0, environment, is_launcher: false, started })
    });
    members.collect()
}

/// A read that blocks is left behind with its thread, and another goes on with the rest.
fn environments(tasks: &[Task]) -> Vec<Vec<u8>> {
    let mut read = Vec::new();
    while let Some(rest) = tasks.get(read.len()..).filter(|rest| !rest.is_empty()) {
        let (rest, (sender, receiver)) = (rest.to_vec(), mpsc::channel());
        let of = |task: Task| task.living_thread()?.read("environ").ok();
        let _ = thread::Builder::new().spawn(move || {
            rest.into_iter().all(|task| sender.send(of(task).unwrap_or_default()).is_ok())
        });
        read.extend(std::iter::from_fn(|| receiver.recv_timeout(LONGEST_READ).ok()));
        read.push(Vec::new());
    }
    read
}

fn keep_job(members: &mut Vec<Member>, id: Option<&str>, step: Option<&str>, watch: Option<&str>) {
    let ours = JOB_VARIABLES.iter().find_map(|name| std::env::var(name).ok());
    members.retain(|member| match (id, &ours) {
        (Some(id), _) => member.is_of_job(id),
        // Ranks that were started through ssh know no job.
        (None, Some(ours)) => member.is_of_job(ours) || member.jobs().next().is_none(),
        (None, None) => true,
    });
    let by_pid: BTreeMap<u32, &Member> =
        members.iter().map(|member| (member.pid, member)).collect();
    let host = host_name();
    // Nodes that are containers on one machine can see each other's processes. A container that
    // the job itself started has a host name of its own too, but was launched on this node.
    let is_here = |member: &&Member| {
        let line =
            std::iter::successors(Some(*member), |member| by_pid.get(&member.parent).copied());
        let of_jobs = line.take(by_pid.len()).filter(|one| one.jobs().next().is_some());
        let first = of_jobs.last().unwrap_or(member);
        !Task(first.pid).is_in_other("uts")
            || first.variable("SLURMD_NODENAME") == host.split('.').next()
    };
    let here: BTreeSet<u32> = members.iter().filter(is_here).map(|member| member.pid).collect();
    members.retain(|member| {
        here.contains(&member.pid) && (step.is_none() || member.variable("SLURM_STEP_ID") == step)
    });
    // Not every launcher passes the variable on, so its absence alone says nothing.
    let is_watched = |member: &Member| member.variable(WATCH_VARIABLE) == watch;
    if watch.is_some() {
        let has_watched = members.iter().any(is_watched);
        members.retain(|one| {
            is_watched(one) || !has_watched && one.variable(WATCH_VARIABLE).is_none()
        });
    }
}

/// The script that runs a launcher is one too, unless it is the rank that started it.
fn mark_launchers(members: &mut [Member], table: &Table) {
    let name_of = |task: &Task| table.get(task).and_then(|stat| stat.name.split('.').next());
    let is_named =
        |task: &Task| LAUNCHERS.split_whitespace().any(|name| Some(name) == name_of(task));
    let is_shell = |task: &Task| task.link("exe").is_some_and(|program| program.ends_with("sh"));
    let mut launchers = BTreeSet::new();
    for task in members.iter().map(|member| Task(member.pid)).filter(is_named) {
        let above = std::iter::successors(Some(task), |task| Some(table.get(task)?.parent));
        launchers.extend(above.skip(1).take(table.len()).take_while(is_shell).chain([task]));
    }
    for member in members {
        let step = member.variable("SLURM_STEP_ID").and_then(|step| step.parse::<u32>().ok());
        let is_in_no_step = step.is_some_and(|step| step >= FIRST_SPECIAL_STEP)
            && ["PMIX_RANK", "PMI_RANK"].iter().all(|name| member.variable(name).is_none());
        member.is_launcher = is_in_no_step || launchers.contains(&Task(member.pid));
    }
}
