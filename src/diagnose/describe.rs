//! Writes each event out as a diagnosis: its texts, blame, ranks and evidence.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::blame::{blamed_frame, cite_frame, principal_thread};
use super::finding::Finding;
use super::telling;
use super::verdict::Event;
use crate::evidence::{Blame, Citation, Diagnosis, Frame, Origin, Process, Role, StackRef, ranks};
use crate::names;
use crate::rules::{Kind, Scene, template};

const UNKNOWN: &str = "unknown";
const MOST_CITATIONS: usize = 8;
const MOST_WITNESSES_CITED: usize = 2;

pub fn describe(events: &[Event], scene: &Scene) -> Vec<Diagnosis> {
    events.iter().map(|event| diagnosis(event, scene)).collect()
}

fn diagnosis(event: &Event, scene: &Scene) -> Diagnosis {
    let first = with_testimony(event);
    let rule = first.rule;
    let stack = stack_of(&first, scene);
    let values = values(&first, scene);
    let cause = rule.cause.clone().or((event.role == Role::Cause).then(|| UNKNOWN.into()));
    let mut evidence = citations(&event.first, scene);
    let stack_witness =
        event.witnesses.iter().chain(&event.repeats).find(|witness| {
            event.first.process != first.process && witness.process == first.process
        });
    evidence.extend(stack_witness.into_iter().flat_map(|witness| citations(witness, scene)));
    let adds_a_line = |witness: &&Finding| {
        let is_elsewhere =
            witness.found.process != first.process || !witness.found.lines.is_empty();
        witness.rule.id != rule.id && is_elsewhere
    };
    let witnesses = event.witnesses.iter().filter(adds_a_line);
    evidence.extend(
        witnesses
            .filter_map(|witness| citations(witness, scene).into_iter().next())
            .take(MOST_WITNESSES_CITED),
    );
    let logs = &scene.evidence.logs;
    if event.role == Role::Cause && (first.kind == Kind::Exit || cause.as_deref() == Some(UNKNOWN))
    {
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
    evidence.truncate(MOST_CITATIONS);
    // Whom a limit or a peer's death happened to hit is not at fault.
    let others = event.repeats.iter().filter(|repeat| {
        repeat.rule.id == rule.id || repeat.signal.is_some() && repeat.signal == first.signal
    });
    let involved = || [&first].into_iter().chain(others.clone());
    let is_at_fault = first.kind != Kind::Stop || first.found.values.contains_key("rank");
    Diagnosis {
        role: event.role,
        cause,
        rule: rule.id.clone(),
        confidence: rule.confidence,
        title: capitalised(template::fill(&rule.title, &values).0, &rule.title),
        explanation: template::fill_each(&rule.explanation, &values).join(" "),
        advice: template::fill_each(&rule.advice, &values),
        signal: first.signal.clone(),
        blame: blame(&first, scene),
        ranks: distinct(
            involved().filter(|_| is_at_fault).flat_map(|finding| finding.ranks.iter().copied()),
        ),
        hosts: distinct(involved().filter_map(|finding| finding.host.clone())),
        evidence: evidence.into_iter().map(|cited| as_logged(cited, scene)).collect(),
        stack,
    }
}

/// The event's first finding, with what only its witnesses know.
fn with_testimony<'a>(event: &Event<'a>) -> Finding<'a> {
    let mut first = event.first.clone();
    // A core, whose source has no lines, shows more than a printed stack does.
    let alike = event.repeats.iter().filter(|repeat| {
        !first.has_stack && first.signal.is_some() && repeat.signal == first.signal
    });
    let stacks = event.witnesses.iter().chain(alike).filter(|witness| witness.has_stack);
    let best = stacks.min_by_key(|witness| witness.place.lines.is_some());
    if let Some(witness) = best.filter(|witness| {
        !first.has_stack
            || (first.found.frames.is_empty()
                && first.place.lines.is_some()
                && witness.place.lines.is_none())
    }) {
        (first.process, first.has_stack) = (witness.process, true);
        first.found.thread = witness.found.thread;
        first.found.blamed = witness.found.blamed;
        first.found.frames.clear();
    }
    for witness in event
        .witnesses
        .iter()
        .filter(|witness| witness.kind != Kind::Exit || witness.ranks.len() == 1)
    {
        // An exit names whichever process the launcher saw go, and a kill is how it ends the rest.
        let is_own_end = witness.kind != Kind::Exit || witness.signal.is_none();
        if is_own_end {
            first.signal = first.signal.or(witness.signal.clone());
        }
        if first.ranks.is_empty() && is_own_end {
            first.ranks.clone_from(&witness.ranks);
        }
        if first.ranks.first().is_some() && first.ranks.first() == witness.ranks.first()
            || is_own_end && first.ranks.is_empty()
        {
            first.host = first.host.or(witness.host.clone());
        }
        for name in ["blame_function", "blame_file", "blame_line"] {
            if let Some(value) = witness.found.values.get(name) {
                first.found.values.entry(name.into()).or_insert_with(|| value.clone());
            }
        }
    }
    first
}

fn stack_of(finding: &Finding, scene: &Scene) -> Option<StackRef> {
    let process = finding.process?;
    let thread = finding
        .found
        .thread
        .or_else(|| principal_thread(scene.evidence.processes.get(process)?))?;
    Some(StackRef { process, thread })
}

fn blamed<'a>(finding: &Finding, scene: &Scene<'a>) -> Option<(&'a Process, StackRef, usize)> {
    let at = stack_of(finding, scene)?;
    let process = scene.evidence.processes.get(at.process)?;
    // The ranks that wait for a missing one are not to blame.
    let is_bystander = finding
        .ranks
        .first()
        .zip(process.rank)
        .is_some_and(|(_, rank)| !finding.ranks.contains(&rank));
    let frame =
        finding.found.blamed.or_else(|| blamed_frame(&process.threads.get(at.thread)?.frames));
    Some((process, at, frame.filter(|_| !is_bystander)?))
}

fn frame_of<'a>(finding: &Finding, scene: &Scene<'a>) -> Option<&'a Frame> {
    let (process, at, frame) = blamed(finding, scene)?;
    process.threads.get(at.thread)?.frames.get(frame)
}

fn blame(finding: &Finding, scene: &Scene) -> Option<Blame> {
    let value = |name: &str| finding.found.values.get(name);
    let captured = Blame {
        function: value("blame_function").map(|name| function_in(name)),
        file: value("blame_file").cloned(),
        line: value("blame_line").and_then(|line| line.parse().ok()),
        ..Blame::default()
    };
    let from_stack = frame_of(finding, scene)
        .filter(|frame| frame.own && frame.function.is_some() || captured == Blame::default());
    match from_stack.map(Blame::from) {
        Some(blame)
            if blame.file.is_none()
                && captured
                    .function
                    .as_ref()
                    .is_none_or(|name| Some(name) == blame.function.as_ref()) =>
        {
            Some(Blame { file: captured.file, line: captured.line, ..blame })
        }
        Some(blame) => Some(blame),
        None => (captured != Blame::default()).then_some(captured),
    }
}

/// An assertion gives a C++ function's whole signature: `double mesh::Cell::volume(int) const`.
fn function_in(signature: &str) -> String {
    let signature = signature.split(" [with ").next().unwrap_or(signature);
    let name = names::without_templates(names::without_parameters(signature), "");
    let name = if name.contains("operator") {
        &name
    } else {
        name.rsplit([' ', '*', '&']).next().unwrap_or(&name)
    };
    names::demangle(name)
}

/// All that a rule's texts can name.
pub fn values(finding: &Finding, scene: &Scene) -> BTreeMap<String, String> {
    let process = finding.process.and_then(|index| scene.evidence.processes.get(index));
    let signal = process.and_then(Process::first_signal);
    let blame = blame(finding, scene).unwrap_or_default();
    let file_name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_string();
    let place = blame.file.as_deref().map(|file| {
        blame.line.map_or_else(|| file_name(file), |line| format!("{}:{line}", file_name(file)))
    });
    let offset = blame
        .module
        .as_deref()
        .zip(blame.offset)
        .map(|(module, offset)| format!("{}+{offset}", file_name(module)));
    let known = [
        (
            "function",
            blame
                .function
                .as_deref()
                .map(|name| names::without_templates(name, "<…>").into_owned())
                .or(offset),
        ),
        ("place", place),
        ("module", blame.module.as_deref().map(file_name)),
        ("program", process.and_then(|process| process.program.as_deref()).map(file_name)),
        ("code", signal.and_then(|signal| signal.code.clone())),
        ("address", signal.and_then(|signal| signal.address).map(|address| address.to_string())),
        (
            "rank",
            Some(ranks::format(finding.ranks.iter().copied())).filter(|ranges| !ranges.is_empty()),
        ),
        ("host", finding.host.clone()),
        ("pid", finding.pid.map(|pid| pid.to_string())),
        ("cpu", process.and_then(|process| process.arch.clone())),
    ];
    let mut values: BTreeMap<String, String> =
        known.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect();
    values.extend(finding.found.values.clone());
    values.extend(
        finding
            .signal
            .clone()
            .or(signal.map(|signal| signal.name.clone()))
            .map(|name| ("signal".into(), name)),
    );
    values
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
        Some(signal.name.clone()),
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

fn distinct<T: Clone + Eq + std::hash::Hash>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::default();
    items.filter(|item| seen.insert(item.clone())).collect()
}

/// `{who}` gives "rank 2", which starts some titles. Other values keep their case.
fn capitalised(title: String, template: &str) -> String {
    match title.split_at_checked(1).filter(|_| template.starts_with("{who}")) {
        Some((initial, rest)) => initial.to_ascii_uppercase() + rest,
        None => title,
    }
}
