//! What `watch` does while its command runs, and when it has ended.

use std::borrow::Cow;
use std::env;
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Arguments;
use crate::cli::messages;
use crate::diagnose::is_at_work;
use crate::evidence::{Evidence, Fact, FactName, Report, Warning, WarningCode};
use crate::job::{Analyser, live, watched};
use crate::launch::{Alarm, Alarms, CoreFolders, Route, Watched, own_nodes};
use crate::live::Selection;
use crate::report::Single;

const EXIT_KILLED: u8 = 124;
const EXIT_OUTPUT_LOST: u8 = 125;
/// A hung job that is being ended prints too, for up to this long.
const LAST_WORDS: Duration = Duration::from_secs(60);

pub fn to_its_end<'a>(
    job: Watched,
    arguments: &'a Arguments,
    analyser: Analyser<'a>,
    cores: CoreFolders,
) -> ExitCode {
    Watch { arguments, analyser, cores, job, last: None }.follow()
}

/// Once the command runs, no error of ours may end it or change its status.
struct Watch<'a> {
    arguments: &'a Arguments,
    analyser: Analyser<'a>,
    cores: CoreFolders,
    job: Watched,
    last: Option<Snapshot>,
}

/// The latest one that was reported.
struct Snapshot {
    alarm: Alarm,
    evidence: Evidence,
    taken: Instant,
    /// When the job was first seen to print again.
    resumed: Option<Instant>,
    finding: Finding,
}

impl Snapshot {
    /// The silence that it was taken for is over, and the job has lived on.
    fn is_outdated(&mut self, last_output: Instant) -> bool {
        self.alarm == Alarm::Stall
            && last_output > self.taken
            && self.resumed.get_or_insert(last_output).elapsed() > LAST_WORDS
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Finding {
    AtWork,
    Explained,
    Unexplained,
}

impl Watch<'_> {
    fn follow(mut self) -> ExitCode {
        let mut alarms = Alarms::new(self.arguments.stall, self.arguments.deadline);
        loop {
            if let Some(status) = self.job.wait(alarms.patience(self.job.silent_since())) {
                return self.finish(status);
            }
            self.last.take_if(|last| last.is_outdated(self.job.silent_since()));
            let may_end = match alarms.due(self.job.silent_since()) {
                Some(Alarm::Stall) => self.on_stall(),
                Some(alarm @ Alarm::Deadline(left)) => {
                    let left = humantime::format_duration(left);
                    messages::say(&format!("{left} before the time limit; taking a snapshot"));
                    self.look(alarm)
                }
                Some(Alarm::TimeUp) => true,
                None => false,
            };
            if may_end && self.arguments.kill {
                messages::say("ending the job, as --kill asks");
                self.job.end();
                return ExitCode::from(EXIT_KILLED);
            }
        }
    }

    /// Says whether the job stands still.
    fn on_stall(&mut self) -> bool {
        if let Some(written) = self.job.last_written() {
            self.job.note_life(written.age);
        }
        // A command that has just ended has no open files to show for its work.
        let has_ended = self.job.wait(Duration::ZERO).is_some();
        if has_ended || self.job.silent_since().elapsed() < self.arguments.stall {
            return false;
        }
        let stall = humantime::format_duration(self.arguments.stall);
        messages::say(&format!("no output for {stall}; taking a snapshot"));
        self.look(Alarm::Stall)
    }

    /// Takes a snapshot and reports it. Says whether the job stands still.
    fn look(&mut self, alarm: Alarm) -> bool {
        let (silent_since, is_stall) = (self.job.silent_since(), alarm == Alarm::Stall);
        let evidence = self.snapshot();
        if self.job.wait(Duration::ZERO).is_some() {
            messages::say("the command has ended meanwhile");
            return false;
        }
        let written = watched::last_written(&evidence).into_iter().chain(self.job.last_written());
        let written = written.min_by_key(|written| written.age);
        if let Some(written) = written.filter(|it| is_stall && it.age < self.arguments.stall) {
            self.job.note_life(written.age);
            messages::say(&format!("the job runs on: it writes to {}", written.path.display()));
            return false;
        }
        let silent = is_stall.then(|| silent_since.elapsed().as_secs());
        let report = self
            .conclude(evidence.clone(), Fact::new(FactName::Watched).with_known("silent", silent));
        let finding = match report.root_cause() {
            _ if is_at_work(&report.evidence) => Finding::AtWork,
            Some(_) => Finding::Explained,
            None => Finding::Unexplained,
        };
        // A quiet job is looked at again and again, in case it hangs later.
        let is_news = !(is_stall && finding == Finding::AtWork)
            || self.last.as_ref().is_none_or(|last| last.finding != finding);
        if is_news {
            self.write(&report);
        }
        let has_printed = self.job.silent_since() > silent_since;
        let is_still = finding != Finding::AtWork && !has_printed;
        if finding == Finding::AtWork {
            self.job.note_life(Duration::ZERO);
        }
        if !(is_still && self.arguments.kill) {
            messages::say("the job runs on");
        }
        // The job's end is taken for its time limit once that has been announced.
        let earlier = self.last.as_ref().map(|last| last.alarm);
        let alarm = earlier.filter(|it| *it != Alarm::Stall).unwrap_or(alarm);
        self.last =
            Some(Snapshot { alarm, evidence, taken: Instant::now(), resumed: None, finding });
        is_still
    }

    fn finish(mut self, status: ExitStatus) -> ExitCode {
        let mut lost = None;
        for relay in &self.job.relays {
            let Some(failure) = relay.flow().failure.take() else { continue };
            lost.get_or_insert(failure.kind());
            if failure.kind() != ErrorKind::BrokenPipe {
                lost = Some(failure.kind());
                let name = relay.name;
                messages::say(&format!(
                    "warning: some of the command's {name} was lost: {failure}"
                ));
            }
        }
        match lost {
            _ if !status.success() => self.report_end(status),
            Some(ErrorKind::BrokenPipe) => {
                return Watched::pass_status(ExitStatus::from_raw(libc::SIGPIPE));
            }
            Some(_) => return ExitCode::from(EXIT_OUTPUT_LOST),
            None => {}
        }
        Watched::pass_status(status)
    }

    fn report_end(&mut self, status: ExitStatus) {
        let is_from_outside = self.job.was_told_to_end || was_ended(status);
        let last = self.last.take().filter(|_| is_from_outside);
        // That a hung job was ended at last must not replace the report of why it hung.
        if is_by_choice(status) || last.as_ref().is_some_and(|it| it.finding == Finding::Explained)
        {
            return;
        }
        let is_overdue = last.as_ref().is_some_and(|last| last.alarm != Alarm::Stall);
        let mut evidence = last.map(|last| last.evidence).unwrap_or_default();
        evidence.absorb(watched::ending(status));
        self.write(
            &self.conclude(evidence, Fact::new(FactName::Watched).with("overdue", is_overdue)),
        );
    }

    /// Of all the job's nodes, or failing that of what the command started on this one.
    fn snapshot(&self) -> Evidence {
        let Arguments { looks, symbols, .. } = self.arguments;
        let sampling = looks.sampling(symbols);
        let launchers = &self.analyser.rules.launchers;
        let part = (None, Some(self.job.mark.clone()));
        let afar = self.route().and_then(|route| match route {
            Some(route) => {
                live::on_nodes(route, part, sampling, symbols.search()?, launchers, looks.timeout)
            }
            None => Ok(Evidence::default()),
        });
        let mut evidence = afar.unwrap_or_else(|error| {
            let message = format!("only this node was looked at: {error:#}");
            let warnings = vec![Warning { code: WarningCode::NodeSilent, source: None, message }];
            Evidence { warnings, ..Evidence::default() }
        });
        if evidence.processes.is_empty() {
            let selection = Selection::Trees(vec![std::process::id()]);
            evidence.absorb(live::here(&selection, sampling, &self.analyser.binaries, launchers));
        }
        evidence
    }

    fn route(&self) -> Result<Option<Route>> {
        let slurm_job = env::var("SLURM_JOB_ID").ok();
        match (&self.arguments.launcher, slurm_job) {
            // Ranks that were started through ssh know no job id.
            (Some(launcher), _) => Route::by_launcher(launcher, None).map(Some),
            (None, Some(_)) if is_a_task() => Ok(None),
            (None, Some(id)) => Route::by_srun(&id).map(Some),
            (None, None) if own_nodes().len() > 1 => Route::within_pbs(None).map(Some),
            (None, None) => Ok(None),
        }
    }

    /// Adds the output and any new cores.
    fn conclude(&self, mut evidence: Evidence, watched: Fact) -> Report {
        evidence.facts.push(watched);
        evidence.absorb(watched::remains(&self.analyser, &self.job, &self.cores));
        self.analyser.conclude(evidence)
    }

    fn write(&self, report: &Report) {
        let single = Single { report: Cow::Borrowed(report), rules: self.analyser.rules };
        if let Err(error) = self.arguments.output.write_or(&single, io::stderr()) {
            messages::error(&error);
        }
        messages::warnings(&report.evidence.warnings, self.arguments.output.all);
    }
}

/// As in `srun hpcdiag watch -- ./solver`, where each of many has one rank to look after.
fn is_a_task() -> bool {
    let tasks = env::var("SLURM_STEP_NUM_TASKS").ok().and_then(|tasks| tasks.parse::<u32>().ok());
    tasks.is_some_and(|tasks| tasks > 1)
}

fn was_ended(status: ExitStatus) -> bool {
    let signal = status.signal().or(status.code().map(|code| code - 128));
    signal.is_some_and(|signal| [libc::SIGTERM, libc::SIGKILL].contains(&signal))
}

/// Ctrl-C, or a reader such as `head` that has seen enough.
fn is_by_choice(status: ExitStatus) -> bool {
    status.signal().is_some_and(|signal| [libc::SIGINT, libc::SIGPIPE].contains(&signal))
}
