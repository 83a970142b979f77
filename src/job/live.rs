//! Takes running processes through the stages, on this node or on all of a job's.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{saved, watched};
use crate::evidence::{Evidence, Fact, FactName, Process, Report, Sample, Warning, WarningCode};
use crate::inspect::python::Interpreter;
use crate::inspect::{self, Motion, Shown};
use crate::launch::{Route, wire};
use crate::live::{self, Capture, Member, Reach, Rehearsal, Selection, Task};
use crate::rules::Launchers;
use crate::symbols::{Binaries, SearchPaths};

/// Each needs a thread, an open file and a copy of its stacks until it has been unwound.
const MOST_AT_ONCE: usize = 128;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sampling {
    pub count: u32,
    pub interval: Duration,
    pub shown: Shown,
}

/// What a node is asked for.
#[derive(Serialize, Deserialize)]
pub struct Request {
    selection: Selection,
    sampling: Sampling,
    pub search: SearchPaths,
    /// Sent along, since a node may not see the site's rule files.
    launchers: Launchers,
    has_slurm_name: bool,
}

/// One process over all samples.
struct Subject {
    member: Member,
    identity: Process,
    latest: Option<Process>,
    earlier: Vec<Sample>,
    times: Vec<Instant>,
    motion: Motion,
    /// What it had read and written before the first sample.
    traffic: Option<(u64, u64)>,
    python: Option<Interpreter>,
    warnings: Vec<Warning>,
}

/// What cannot be read becomes a warning, so the evidence may hold no process.
pub fn here(
    selection: &Selection,
    sampling: Sampling,
    binaries: &Binaries,
    launchers: &Launchers,
) -> Evidence {
    let host = live::host_name();
    let mut evidence = Evidence::default();
    let members = live::members(selection, launchers).into_iter();
    let mut subjects: Vec<_> =
        members.map(|member| Subject::new(member, &host, launchers)).collect();
    choose(&mut subjects, selection, &mut evidence.warnings);
    let mut began = Instant::now();
    for sample in 0..sampling.count {
        if sample > 0 && subjects.iter().any(|subject| subject.latest.is_some()) {
            std::thread::sleep(sampling.interval.saturating_sub(began.elapsed()));
            began = Instant::now();
        }
        for batch in subjects.chunks_mut(MOST_AT_ONCE) {
            let present: Vec<_> = batch.iter_mut().filter(|it| it.member.is_present()).collect();
            look(present, binaries, sampling);
        }
    }
    subjects.into_iter().for_each(|subject| subject.finish(sampling, &mut evidence));
    evidence
}

fn look(mut subjects: Vec<&mut Subject>, binaries: &Binaries, sampling: Sampling) {
    let opened = live::open_all(subjects.iter().map(|subject| subject.member.pid));
    // Python's frames are copied while a process stands still, so its interpreter is found before.
    subjects.par_iter_mut().zip(&opened).for_each(|(subject, opened)| {
        if let (None, Ok(Some(opened))) = (&subject.python, opened) {
            subject.python =
                Interpreter::of(&opened.target(&subject.identity), binaries, sampling.shown);
        }
    });
    let with_rehearsal =
        |(it, opened): (&&mut Subject, _)| (it.member.pid, opened, it.rehearsal(sampling.shown));
    let captures = live::capture_all(subjects.iter().zip(opened).map(with_rehearsal).collect());
    subjects.into_par_iter().zip(captures).for_each(|(subject, capture)| match capture {
        Ok(Some(capture)) => subject.add(&capture, binaries, sampling),
        Ok(None) => {}
        Err(reason) => {
            subject.warn(WarningCode::AttachRefused, format!("cannot be read: {reason}"))
        }
    });
}

/// Leaves out launchers and, of a job, the monitors and pipelines that its script runs beside the ranks.
fn choose(subjects: &mut Vec<Subject>, selection: &Selection, warnings: &mut Vec<Warning>) {
    let is_rank =
        |subject: &Subject| subject.identity.rank.is_some() && !subject.member.is_launcher;
    match selection {
        Selection::Job { id, .. } if id.is_none() || subjects.iter().any(is_rank) => {
            subjects.retain(is_rank)
        }
        Selection::Trees(_) if subjects.iter().all(|subject| subject.member.is_launcher) => {
            if let Some(first) = subjects.first_mut() {
                first.warn(
                    WarningCode::OnlyLaunchers,
                    "is a launcher with no ranks below it; --job or --launcher finds them".into(),
                );
            }
        }
        _ => subjects.retain(|subject| !subject.member.is_launcher),
    }
    let Selection::Trees(roots) = selection else { return };
    for pid in roots.iter().filter(|pid| Task(**pid).living_thread().is_none()) {
        let why = if Task(*pid).stat().is_some() {
            "has ended, and is a zombie"
        } else {
            "does not exist"
        };
        let source = format!("pid {pid}");
        warnings.push(Warning::new(WarningCode::ProcessGone, &source, format!("{source} {why}")));
    }
}

impl Subject {
    fn new(member: Member, host: &str, launchers: &Launchers) -> Subject {
        let mut identity = Process {
            source: format!("pid {} on {host}", member.pid),
            pid: Some(member.pid),
            parent_pid: Some(member.parent),
            host: Some(host.into()),
            ..Process::default()
        };
        inspect::identify(&mut identity, &member.environment, launchers);
        let (earlier, times, warnings, motion, python) = Default::default();
        let traffic = live::traffic(member.pid);
        Subject {
            member,
            identity,
            latest: None,
            earlier,
            times,
            motion,
            traffic,
            python,
            warnings,
        }
    }

    fn warn(&mut self, code: WarningCode, predicate: String) {
        let source = &self.identity.source;
        let rank = self.identity.rank.filter(|_| !self.member.is_launcher);
        let rank = rank.map(|rank| format!(" (rank {rank})")).unwrap_or_default();
        self.warnings.push(Warning::new(code, source, format!("{source}{rank} {predicate}")));
    }

    fn rehearsal(&self, shown: Shown) -> Option<Rehearsal> {
        let python = self.python.clone()?;
        Some(Box::new(move |memory| python.rehearse(memory, shown.locals)))
    }

    fn add(&mut self, capture: &Capture, binaries: &Binaries, sampling: Sampling) {
        let motion = (sampling.count > 1).then_some(&mut self.motion);
        let Evidence { mut processes, warnings, .. } =
            inspect::sample(&capture.target(&self.identity), binaries, sampling.shown, motion);
        let Some(mut process) = processes.pop() else { return };
        for (thread, seen) in process.threads.iter_mut().zip(&capture.threads) {
            thread.blocked = seen.blocked.clone().map(Box::new);
            // A thread that was running has been given its lock, or has not yet asked for it.
            thread.waits_for = thread.waits_for.take().filter(|_| thread.blocked.is_some());
        }
        if let Some(previous) = self.latest.replace(process) {
            self.earlier.push(Sample { seconds_before_last: None, threads: previous.threads });
        }
        self.times.push(capture.taken);
        self.warnings.extend(warnings);
        if let Some(obstacle) = &capture.obstacle {
            self.warn(WarningCode::ProcessPartlyRead, format!("was read only in part: {obstacle}"));
        }
    }

    fn finish(mut self, sampling: Sampling, evidence: &mut Evidence) {
        let has_ended = self.times.len() < sampling.count as usize
            && (!self.member.is_present() || Task(self.member.pid).living_thread().is_none());
        if has_ended && self.latest.is_some() {
            self.warn(WarningCode::ProcessGone, "ended between samples".into());
            self.latest
                .iter_mut()
                .for_each(|process| process.facts.push(Fact::new(FactName::Ended)));
        }
        self.warnings.sort();
        self.warnings.dedup();
        evidence.warnings.append(&mut self.warnings);
        let Some((mut process, last)) = self.latest.zip(self.times.last()) else { return };
        for (sample, taken) in self.earlier.iter_mut().zip(&self.times) {
            sample.seconds_before_last = Some((*last - *taken).as_millis() as f64 / 1000.0);
        }
        process.samples = self.earlier;
        if !process.samples.is_empty() && live::traffic(self.member.pid) != self.traffic {
            process.facts.push(Fact::new(FactName::Traffic));
        }
        if self.member.is_launcher {
            (process.rank, process.job_size) = (None, None);
        }
        evidence.processes.push(process);
    }
}

/// `step` and `watch` narrow the job down. The nodes get `patience` on top of the sampling's time.
pub fn on_nodes(
    route: Route,
    (step, watch): (Option<String>, Option<String>),
    sampling: Sampling,
    search: SearchPaths,
    launchers: &Launchers,
    patience: Duration,
) -> Result<Evidence> {
    let selection = Selection::Job { id: route.job.clone(), step, watch };
    let (launchers, has_slurm_name) = (launchers.clone(), route.is_slurm);
    let request = wire::pack(&Request { selection, sampling, search, launchers, has_slurm_name })?;
    let limit = patience.saturating_add(sampling.interval.saturating_mul(sampling.count - 1));
    let (inbox, silence) = route.gather(&["snapshot", "--node", &request], limit)?;
    let read = |node: &str| saved::parse(&format!("the answer of {node}"), inbox.report(node)?);
    let nodes: Vec<&str> = inbox.nodes().collect();
    let mut evidence = Evidence { warnings: Vec::from_iter(silence), ..Evidence::default() };
    for (node, part) in nodes.par_iter().map(|node| (node, read(node))).collect::<Vec<_>>() {
        match part {
            Ok(part) => evidence.absorb(part),
            Err(error) => evidence.warnings.push(Warning::new(
                WarningCode::NodeSilent,
                node,
                format!("{error:#}"),
            )),
        }
    }
    evidence.warnings.extend(several_programs(&evidence.processes));
    Ok(evidence)
}

/// The other end of [`on_nodes`].
pub fn answer(request: &Request, binaries: &Binaries) -> Result<()> {
    let mut evidence = here(&request.selection, request.sampling, binaries, &request.launchers);
    if let Selection::Job { watch: Some(_), .. } = request.selection {
        let pids = evidence.processes.iter().filter_map(|process| process.pid).collect();
        evidence.facts.extend(live::last_written(pids, Reach::Open).map(watched::stated));
    }
    let report = serde_json::to_vec(&Report::new(evidence))?;
    let slurm_name = std::env::var("SLURMD_NODENAME").ok().filter(|_| request.has_slurm_name);
    let node = slurm_name.unwrap_or_else(live::host_name);
    Ok(wire::send(&node, &report, &mut std::io::stdout().lock())?)
}

/// Steps that run side by side each have a rank 0.
fn several_programs(processes: &[Process]) -> Option<Warning> {
    let firsts: BTreeMap<_, _> = processes
        .iter()
        .filter(|process| process.rank == Some(0))
        .filter_map(|process| {
            Some((process.environment.get("SLURM_STEP_ID")?, process.job_id.as_ref()?))
        })
        .collect();
    let steps: Vec<_> = firsts.iter().map(|(step, job)| format!("{job}.{step}")).collect();
    (steps.len() > 1).then(|| Warning {
        code: WarningCode::SeveralSteps,
        source: None,
        message: format!(
            "the ranks of steps {} are mixed here; give one of them to --job",
            steps.join(", ")
        ),
    })
}

/// Without a process there is nothing to report, and the warnings say why.
pub fn require_processes(evidence: Evidence) -> Result<Evidence> {
    match (&evidence.processes[..], &evidence.warnings[..]) {
        ([], []) => bail!("no running process of the job was found"),
        ([], warnings) => {
            bail!("{}", Vec::from_iter(warnings.iter().map(|it| it.message.as_str())).join("\n"))
        }
        _ => Ok(evidence),
    }
}
