//! Makes evidence of what a watched command leaves: its status, its output and its cores.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rayon::prelude::*;

use super::analyser::Analyser;
use crate::evidence::{
    Citation, Evidence, Fact, FactName, Numbering, Signal, Warning, WarningCode,
};
use crate::input::{Input, Kind};
use crate::launch::{CoreFolders, Watched};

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

pub fn remains(analyser: &Analyser, job: &Watched, cores: &CoreFolders) -> Evidence {
    let mut evidence = new_cores(analyser, cores);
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

fn new_cores(analyser: &Analyser, folders: &CoreFolders) -> Evidence {
    let mut evidence = Evidence::default();
    let files = folders.new_files().into_iter().filter_map(|path| Input::open(&path).ok());
    let mut cores: Vec<Input> =
        files.filter(|input| input.kind == Kind::Core).take(MOST_CORES + 1).collect();
    if let Some(next) = cores.split_off(cores.len().min(MOST_CORES)).first() {
        let message = format!("only the first {MOST_CORES} new cores were read");
        evidence.warnings.push(Warning::new(WarningCode::CoresSkipped, &next.name, message));
    }
    let parts: Vec<_> = cores.par_iter().map(|core| (core, analyser.read(core))).collect();
    for (core, part) in parts {
        match part {
            Ok(part) if is_of_another_job(&part, analyser) => {}
            Ok(part) => evidence.absorb(part),
            Err(error) => evidence.warnings.push(Warning::new(
                WarningCode::UnreadableInput,
                &core.name,
                format!("{error:#}"),
            )),
        }
    }
    evidence
}

/// The members of an array often share a folder.
fn is_of_another_job(core: &Evidence, analyser: &Analyser) -> bool {
    let ours = analyser.rules.launchers.own_job_id();
    let theirs = core.processes.first().and_then(|process| process.job_id.as_ref());
    ours.as_ref().zip(theirs).is_some_and(|(ours, theirs)| ours != theirs)
}
