//! Chooses the lines and statements that a diagnosis gives as its evidence.

use foldhash::HashSet;

use super::blame::cite_frame;
use super::finding::Finding;
use super::subject::{blamed, stack_of};
use super::telling;
use super::verdict::Event;
use crate::evidence::{Citation, Origin, Process, Role};
use crate::rules::{Kind, Scene};

const MOST_CITATIONS: usize = 8;
const MOST_WITNESSES_CITED: usize = 2;

/// `first` is the event's first finding with what its witnesses add.
pub fn of_event(event: &Event, first: &Finding, scene: &Scene) -> Vec<Citation> {
    let mut evidence = citations(&event.first, scene);
    let stack_witness =
        event.witnesses.iter().chain(&event.repeats).find(|witness| {
            event.first.process != first.process && witness.process == first.process
        });
    evidence.extend(stack_witness.into_iter().flat_map(|witness| citations(witness, scene)));
    let adds_a_line = |witness: &&Finding| {
        let is_elsewhere =
            witness.found.process != first.process || !witness.found.lines.is_empty();
        witness.rule.id != first.rule.id && is_elsewhere
    };
    let witnesses = event.witnesses.iter().filter(adds_a_line);
    evidence.extend(
        witnesses
            .filter_map(|witness| citations(witness, scene).into_iter().next())
            .take(MOST_WITNESSES_CITED),
    );
    let is_unexplained = first.rule.cause.as_deref().is_none_or(|cause| cause == "unknown");
    let logs = &scene.evidence.logs;
    if event.role == Role::Cause && (first.kind == Kind::Exit || is_unexplained) {
        evidence.extend(telling::lines(logs, &evidence));
    } else if event.role == Role::Cause && first.kind == Kind::Generic && first.is_deliberate() {
        let rank = first.ranks.first().copied();
        evidence.extend(evidence.first().and_then(|stop| telling::reason_for(stop, rank, logs)));
    }
    let mut seen = HashSet::default();
    evidence.retain(|cited| {
        seen.insert((
            cited.source.clone(),
            cited.line,
            cited.line.is_none().then(|| cited.text.clone()),
        ))
    });
    // A JVM prints its banner twice, and a frame in it once more.
    let is_one_report = first.has_stack && first.signal.is_some() && first.found.frames.is_empty();
    let mut texts = HashSet::default();
    let quoted = evidence.into_iter().map(|cited| as_logged(cited, scene));
    let is_new = |cited: &Citation| {
        !is_one_report || texts.insert(cited.text.trim_start_matches(['#', ' ']).to_string())
    };
    quoted.filter(is_new).take(MOST_CITATIONS).collect()
}

fn citations(finding: &Finding, scene: &Scene) -> Vec<Citation> {
    let mut cited: Vec<Citation> =
        finding.found.lines.iter().map(|at| scene.lines[*at].cite()).collect();
    let process = finding.process.and_then(|index| scene.evidence.processes.get(index));
    if let Some(process) =
        process.filter(|process| process.has_failed() || process.origin == Origin::Core)
    {
        cited.extend(process.evidence.iter().take(3).cloned());
        cited.extend(how_it_ended(process).filter(|_| process.evidence.is_empty()));
    }
    cited.extend(finding.found.facts.iter().flat_map(|fact| &fact.evidence).cloned());
    let thread = stack_of(finding, scene).and_then(|at| process?.threads.get(at.thread));
    if let Some((process, thread)) = process.zip(thread) {
        let mut frames = finding.found.frames.clone();
        let is_cited = process.origin != Origin::Text
            && !process.has_failed()
            && frames.is_empty()
            && !cited.is_empty();
        frames.extend(blamed(finding, scene).map(|(.., frame)| frame).filter(|_| !is_cited));
        frames.extend(cited.is_empty().then_some(0).filter(|_| frames.is_empty()));
        frames.sort_unstable();
        cited.extend(frames.into_iter().filter_map(|at| cite_frame(process, thread, at)));
    }
    cited
}

fn how_it_ended(process: &Process) -> Option<Citation> {
    let signal = process.first_signal()?;
    let parts = [
        Some(signal.name.to_string()),
        signal.code.as_ref().map(|code| format!(" ({code})")),
        signal.address.map(|address| format!(" at address {address}")),
        signal
            .sender_pid
            .filter(|pid| Some(*pid) != process.pid)
            .map(|pid| format!(" from process {pid}")),
        process.crashed_thread().and_then(|thread| thread.id).map(|id| format!(" in thread {id}")),
    ];
    Some(Citation::new(
        &process.source,
        process.span.map(|(first, _)| first),
        parts.into_iter().flatten().collect::<String>(),
    ))
}

/// A frame is cited in the log's own words, where that line was kept.
fn as_logged(cited: Citation, scene: &Scene) -> Citation {
    let logs = &scene.evidence.logs;
    let log = logs
        .get(logs.partition_point(|log| log.source < cited.source))
        .filter(|log| log.source == cited.source);
    let lines = log.map_or(&[][..], |log| &log.lines);
    let mut here = lines
        .iter()
        .skip(lines.partition_point(|line| Some(line.number) < cited.line))
        .take_while(|line| Some(line.number) == cited.line);
    match (here.next(), here.next()) {
        (Some(only), None) if cited.text.contains('#') && !only.text.contains(&cited.text) => {
            only.cite(&cited.source)
        }
        _ => cited,
    }
}
