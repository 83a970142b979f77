//! Makes evidence of what a watched command leaves: its status, its output and its cores.

use std::cell::LazyCell;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use rayon::prelude::*;

use super::analyser::Analyser;
use crate::evidence::{
    Citation, Evidence, Fact, FactName, Numbering, Process, Signal, Warning, WarningCode,
};
use crate::input::{Input, Kind};
use crate::launch::{CoreFolders, Watched, own_nodes};
use crate::live::Written;

/// The first to be written are the likeliest to show the first failure.
const MOST_CORES: usize = 256;

/// The status, as the fact that a shell's report of it would state.
pub fn ending(status: ExitStatus) -> Evidence {
    let fact = Fact::new(FactName::Died).with("reporter", "shell");
    // A shell gives the signal that ended its last command as 128 more.
    let signal =
        status.signal().or(status.code().map(|code| code - 128).filter(|it| (1..32).contains(it)));
    let (fact, text) = match signal.map(|number| Signal::from_number(number, Numbering::Linux).name)
    {
        Some(name) => (fact.with("signal", name.clone()), format!("The command ended on {name}")),
        None => {
            let code = status.code().unwrap_or_default().unsigned_abs();
            (fact.with("status", code), format!("The command exited with status {code}"))
        }
    };
    Evidence {
        facts: vec![fact.citing(Citation::new("status", None, text))],
        ..Evidence::default()
    }
}

/// How a node tells `watch` of the file that its ranks wrote last.
pub fn stated(Written { path, age }: Written) -> Fact {
    let fact = Fact::new(FactName::Written).with("file", path.to_string_lossy().into_owned());
    fact.with("seconds", age.as_secs())
}

/// The other end of [`stated`].
pub fn last_written(evidence: &Evidence) -> Option<Written> {
    let read = |fact: &Fact| {
        let age = Duration::from_secs(fact.text("seconds")?.parse().ok()?);
        Some(Written { path: fact.text("file")?.into(), age })
    };
    let facts = evidence.facts.iter().filter(|fact| fact.name == FactName::Written);
    facts.filter_map(read).min_by_key(|written| written.age)
}

pub fn remains(analyser: &Analyser, job: &Watched, cores: &CoreFolders) -> Evidence {
    let mut evidence = new_cores(analyser, job, cores);
    for relay in &job.relays {
        let flow = relay.flow();
        let (text, dropped) = (flow.transcript.text(), flow.transcript.dropped_bytes);
        let numbers = if flow.transcript.keeps_line_numbers() {
            ""
        } else {
            ", and later line numbers are too low"
        };
        drop(flow);
        evidence.absorb(analyser.read_text(relay.name, &text));
        if dropped > 0 {
            let message = format!(
                "{} MiB from the middle were not kept{numbers}; `hpcdiag logs` reads a whole file",
                dropped.div_ceil(1 << 20)
            );
            evidence.warnings.push(Warning::new(WarningCode::LogTruncated, relay.name, message));
        }
    }
    evidence
}

fn new_cores(analyser: &Analyser, job: &Watched, folders: &CoreFolders) -> Evidence {
    let mut evidence = Evidence::default();
    let files = folders.new_files().into_iter().filter_map(|path| Input::open(&path).ok());
    let mut cores: Vec<Input> =
        files.filter(|input| input.kind == Kind::Core).take(MOST_CORES + 1).collect();
    if let Some(next) = cores.split_off(cores.len().min(MOST_CORES)).first() {
        let message = format!("only the first {MOST_CORES} new cores were read");
        evidence.warnings.push(Warning::new(WarningCode::CoresSkipped, &next.name, message));
    }
    let parts: Vec<_> = cores.par_iter().map(|core| (core, analyser.read(core))).collect();
    let has_other_nodes = LazyCell::new(|| own_nodes().len() > 1);
    let our_job = analyser.rules.launchers.own_job_id();
    // Ranks that were started through ssh have no mark, and may know no job.
    let rank_of_job = |process: &Process| {
        let is_foreign = process.job_id.is_some() && process.job_id != our_job;
        process.rank.is_some() && !is_foreign && *has_other_nodes
    };
    for (core, part) in parts {
        match part {
            Ok(part) if part.processes.iter().all(|it| is_own(it, job, &rank_of_job)) => {
                evidence.absorb(part)
            }
            Ok(_) => evidence.warnings.push(Warning::new(
                WarningCode::CoresSkipped,
                &core.name,
                format!(
                    "{0} is new, but nothing ties it to this command; `hpcdiag {0}` reads it",
                    core.name
                ),
            )),
            Err(error) => evidence.warnings.push(Warning::new(
                WarningCode::UnreadableInput,
                &core.name,
                format!("{error:#}"),
            )),
        }
    }
    evidence
}

/// Other commands, such as the members of an array, often share a folder.
fn is_own(process: &Process, job: &Watched, is_rank_of_job: &dyn Fn(&Process) -> bool) -> bool {
    match process.environment.get(Process::WATCH_VARIABLE) {
        Some(mark) => *mark == job.mark,
        None => {
            [process.pid, process.parent_pid].contains(&Some(job.id)) || is_rank_of_job(process)
        }
    }
}
