//! Chooses the lines and statements that a diagnosis gives as its evidence.

use foldhash::HashSet;

use super::blame::cite_frame;
use super::finding::Finding;
use super::order::Event;
use super::subject::{blamed, stack_of};
use crate::evidence::{Citation, Line, Origin, Process, Role};
use crate::rules::{Course, Scene};

const MOST_CITATIONS: usize = 8;
const MOST_LINES_OF_A_BLOCK: usize = 5;
/// A complaint that is not taken for the reason is still shown if so few ordinary lines follow it.
const LINES_TO_A_COMPLAINT: u64 = 30;
const MOST_WITNESSES_CITED: usize = 2;

/// `first` is the event's first finding with what its witnesses add.
pub fn of_event(event: &Event, first: &Finding, scene: &Scene) -> Vec<Citation> {
    let (death, lead) = (&event.death, &event.death.lead);
    let own = death.reason().into_iter().chain([lead]);
    let mut evidence: Vec<Citation> = own.flat_map(|finding| of_finding(finding, scene)).collect();
    let stack_witness = death
        .witnesses
        .iter()
        .chain(&event.repeats)
        .find(|witness| lead.process != first.process && witness.process == first.process);
    evidence.extend(stack_witness.into_iter().flat_map(|witness| of_finding(witness, scene)));
    let adds_a_line = |witness: &&Finding| {
        let is_elsewhere =
            witness.found.process != first.process || !witness.found.lines.is_empty();
        witness.rule.id != first.rule.id && is_elsewhere
    };
    let witnesses = death.witnesses.iter().filter(adds_a_line);
    let lines = witnesses.filter_map(|witness| of_finding(witness, scene).into_iter().next());
    let lines: Vec<_> =
        lines.filter(|cited| !evidence.contains(cited)).take(MOST_WITNESSES_CITED).collect();
    evidence.extend(lines);
    if event.role == Role::Cause && first.is_mute() && !first.has_stack && death.reason().is_none()
    {
        evidence.extend(last_words(first, scene));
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

/// Where no error says why a program ended: its last complaint, and what its rank, or else each log,
/// said last.
fn last_words(end: &Finding, scene: &Scene) -> Vec<Citation> {
    let is_before = |source: &str, line: &Line| {
        source != end.place.source || end.place.lines.is_none_or(|(first, _)| line.number < first)
    };
    let last = |is_wanted: &dyn Fn(&Line) -> bool| -> Vec<Citation> {
        let of_log = |course: &Course| {
            let source = &course.log.source;
            let mut lines = course.ordinary_lines().rev().map(|(line, _)| line);
            lines.find(|line| is_before(source, line) && is_wanted(line)).map(|it| it.cite(source))
        };
        scene.courses.iter().filter_map(of_log).take(MOST_WITNESSES_CITED).collect()
    };
    let own = last(&|line| line.rank.is_some() && line.rank == end.ranks.first().copied());
    let complaint = scene.course(end.place.source).and_then(|course| {
        let mut lines = course.blocks.iter().rev().map(|block| block.said);
        let is_near = |at: &usize| {
            end.place.standing.before.abs_diff(course.standing(*at).before) <= LINES_TO_A_COMPLAINT
        };
        let line = &course.log.lines[lines
            .find(|at| is_before(end.place.source, &course.log.lines[*at]))
            .filter(is_near)?];
        Some(line.cite(end.place.source))
    });
    complaint.into_iter().chain(if own.is_empty() { last(&|_| true) } else { own }).collect()
}

pub fn of_finding(finding: &Finding, scene: &Scene) -> Vec<Citation> {
    let mut cited: Vec<Citation> =
        finding.found.lines.iter().map(|at| scene.lines[*at].cite()).collect();
    // A message goes with the rest of its block: its further lines, and its banner.
    let block = finding.place.block.filter(|_| !cited.is_empty());
    if let Some((block, course)) = block.zip(scene.course(finding.place.source)) {
        let lines =
            [block.said].into_iter().chain(block.lines.clone()).map(|at| &course.log.lines[at]);
        let lines = lines
            .filter(|line| line.text.contains(char::is_alphabetic))
            .take(MOST_LINES_OF_A_BLOCK);
        cited.extend(lines.map(|line| line.cite(finding.place.source)));
    }
    cited.extend(finding.found.cited.iter().cloned());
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
    let lines = scene.course(&cited.source).map_or(&[][..], |course| &course.log.lines);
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
