//! Chooses the processes to look at: a job's ranks and their children, not what launched them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::procfs::{Stat, Task};
use crate::evidence::{Host, Process};
use crate::rules::Launchers;

/// Set for what hpcdiag starts for its own ends, which is thus no part of the job.
pub const PROBE_VARIABLE: &str = "HPCDIAG_PROBE";

/// The kernel keeps no more of a process's name.
const NAME_BYTES: usize = 15;
/// Slurm numbers its batch, extern and interactive steps from the top, and they run no ranks.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;
/// Reading an environment takes a lock that a process can hold while its file system hangs.
const LONGEST_READ: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Selection {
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
    jobs: Vec<String>,
    started: u64,
}

impl Member {
    /// Its id has not passed to another process.
    pub fn is_present(&self) -> bool {
        Task(self.pid).stat().is_some_and(|stat| stat.started == self.started)
    }

    fn variable(&self, name: &str) -> Option<&str> {
        variable(&self.environment, name)
    }

    /// PBS adds its server's name to the number that users know a job by.
    fn is_of_job(&self, id: &str) -> bool {
        self.jobs.iter().any(|own| {
            own.strip_prefix(id).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
    }
}

fn variable<'a>(environment: &'a [u8], name: &str) -> Option<&'a str> {
    let mut entries = environment.split(|byte| *byte == 0);
    let value = entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
    str::from_utf8(value?).ok()
}

type Table = BTreeMap<Task, Stat>;

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// In order of pid. Launchers are marked, since they are wanted only if there is nothing else.
pub fn members(selection: &Selection, launchers: &Launchers) -> Vec<Member> {
    let table = table();
    let read = |tasks| read_members(&table, tasks, launchers);
    let mut members = match selection {
        Selection::Trees(roots) => {
            let process_of = |id: &u32| Some(Task(Task(*id).status()?.tgid as u32));
            read(below(&table, roots.iter().filter_map(process_of).collect()))
        }
        Selection::Job { id, step, watch } => {
            let us = nix::unistd::geteuid();
            let may_read = |task: &Task| {
                us.is_root() && id.is_some()
                    || task.status().is_some_and(|it| it.ruid == us.as_raw())
            };
            let mut all = read(table.keys().copied().filter(may_read).collect());
            keep_job(&mut all, id.as_deref(), launchers.own_job_id());
            keep_part(&mut all, step.as_deref(), watch.as_deref());
            all
        }
    };
    mark_launchers(&mut members, &table, launchers);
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

fn read_members(table: &Table, tasks: BTreeSet<Task>, launchers: &Launchers) -> Vec<Member> {
    let tasks: Vec<Task> = tasks.into_iter().collect();
    let members = tasks.iter().zip(environments(&tasks)).filter_map(|(task, environment)| {
        let Stat { parent, started, .. } = *table.get(task)?;
        let jobs = launchers.job_ids(&|name| variable(&environment, name).map(Into::into));
        let (pid, parent) = (task.0, parent.0);
        Some(Member { pid, parent, environment, is_launcher: false, jobs, started })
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

/// `ours` is the job that hpcdiag runs in.
fn keep_job(members: &mut Vec<Member>, id: Option<&str>, ours: Option<String>) {
    members.retain(|member| match (id, &ours) {
        (Some(id), _) => member.is_of_job(id),
        // Ranks that were started through ssh know no job.
        (None, Some(ours)) => member.is_of_job(ours) || member.jobs.is_empty(),
        (None, None) => true,
    });
    let by_pid: BTreeMap<u32, &Member> =
        members.iter().map(|member| (member.pid, member)).collect();
    let host = Host::from(host_name());
    // Nodes that are containers on one machine can see each other's processes. A container that
    // the job itself started has a host name of its own too, but was launched on this node.
    let is_here = |member: &&Member| {
        let line =
            std::iter::successors(Some(*member), |member| by_pid.get(&member.parent).copied());
        let of_jobs = line.take(by_pid.len()).filter(|one| !one.jobs.is_empty());
        let first = of_jobs.last().unwrap_or(member);
        !Task(first.pid).is_in_other("uts")
            || first.variable("SLURMD_NODENAME") == Some(host.short())
    };
    let here: BTreeSet<u32> = members.iter().filter(is_here).map(|member| member.pid).collect();
    members.retain(|member| here.contains(&member.pid));
}

fn keep_part(members: &mut Vec<Member>, step: Option<&str>, watch: Option<&str>) {
    members.retain(|member| step.is_none() || member.variable("SLURM_STEP_ID") == step);
    // Not every launcher passes the variable on, so its absence alone says nothing.
    let is_watched = |member: &Member| member.variable(Process::WATCH_VARIABLE) == watch;
    if watch.is_some() {
        let has_watched = members.iter().any(is_watched);
        members.retain(|one| {
            is_watched(one) || !has_watched && one.variable(Process::WATCH_VARIABLE).is_none()
        });
    }
}

/// The script that runs a launcher is one too, unless it is the rank that started it.
fn mark_launchers(members: &mut [Member], table: &Table, known: &Launchers) {
    let programs = known.iter().flat_map(|launcher| launcher.programs.iter().map(String::as_str));
    let names: Vec<&str> =
        programs.chain(["hpcdiag"]).map(|name| name.get(..NAME_BYTES).unwrap_or(name)).collect();
    // Debian has `mpirun.openmpi` and `mpirun.mpich`.
    let is_named = |task: &Task| {
        let own = table.get(task).map_or("", |stat| &stat.name);
        names.iter().any(|name| *name == own || Some(*name) == own.split('.').next())
    };
    let is_shell = |task: &Task| task.link("exe").is_some_and(|program| program.ends_with("sh"));
    let mut launchers = BTreeSet::new();
    for task in members.iter().map(|member| Task(member.pid)).filter(is_named) {
        let above = std::iter::successors(Some(task), |task| Some(table.get(task)?.parent));
        launchers.extend(above.skip(1).take(table.len()).take_while(is_shell).chain([task]));
    }
    for member in members {
        let step = member.variable("SLURM_STEP_ID").and_then(|step| step.parse::<u32>().ok());
        // A launcher that runs in such a step gives its ranks variables of its own.
        let value = &|name: &str| member.variable(name).map(Into::into);
        let is_in_no_step = step.is_some_and(|step| step >= FIRST_SPECIAL_STEP)
            && known.innermost(value).is_none_or(|launcher| launcher.name == "slurm");
        member.is_launcher = is_in_no_step || launchers.contains(&Task(member.pid));
    }
}
