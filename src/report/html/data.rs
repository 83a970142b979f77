//! What the page shows of a triage: much less than the reports hold, so that large batches stay light.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;

use crate::evidence::{CallNode, Citation, Diagnosis, Frame, Report, Role, Thread, ranks};
use crate::names;
use crate::report::printable::printable;
use crate::report::summary::{headline, sick_host, standing};
use crate::report::terminal::{reference, shortened, whereabouts};
use crate::triage::{Job, Triage};

const LINES_AROUND: u64 = 3;
const LONGEST_TEXT: usize = 600;
const MOST_FRAMES: usize = 40;
const MOST_NODES: usize = 400;
const MOST_LISTED: usize = 12;

#[derive(Serialize)]
pub struct Page<'a> {
    headline: String,
    buckets: Vec<Bug<'a>>,
    sick: Vec<(String, String)>,
    gone: Vec<String>,
    warnings: Vec<String>,
    jobs: Vec<Run<'a>>,
}

#[derive(Serialize)]
struct Bug<'a> {
    fingerprint: &'a str,
    title: String,
    cause: String,
    signature: String,
    standing: Option<&'static str>,
    example: String,
}

#[derive(Default, Serialize)]
struct Run<'a> {
    name: String,
    fingerprint: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<Failure>,
    /// Each with its role, its title and where it is cited.
    others: Vec<(Role, String, String)>,
    stack: Vec<FrameCells>,
    tree: Vec<Node>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Failure {
    title: String,
    confidence: &'static str,
    place: String,
    explanation: String,
    advice: Vec<String>,
    hosts: Vec<String>,
    excerpts: Vec<Excerpt>,
}

#[derive(Serialize)]
struct Excerpt {
    source: String,
    /// Each with its number, its text and whether it is cited.
    lines: Vec<(Option<u64>, String, bool)>,
}

/// A frame's number, function, place, and `blamed`, `own` or `other`.
type FrameCells = (String, String, String, &'static str);

/// A node's depth, function, place, count of processes, members, and whether they are at fault.
type Node = (usize, String, String, usize, String, bool);

fn shown(text: &str) -> String {
    printable(&shortened(text, LONGEST_TEXT)).into_owned()
}

pub fn of(triage: &Triage) -> Page<'_> {
    let bugs = triage.buckets.iter().map(|bucket| Bug {
        fingerprint: &bucket.fingerprint,
        title: shown(&bucket.title),
        cause: shown(&bucket.cause),
        signature: shown(&bucket.signature),
        standing: standing(triage, bucket),
        example: shown(&bucket.example),
    });
    let sick =
        triage.sick_hosts.iter().map(|sick| (shown(&sick.host), shown(&sick_host(triage, sick))));
    Page {
        headline: headline(triage),
        buckets: bugs.collect(),
        sick: sick.collect(),
        gone: triage.gone.iter().map(|gone| shown(&gone.title)).collect(),
        warnings: triage.warnings.iter().map(|warning| shown(&warning.message)).collect(),
        jobs: triage.jobs.par_iter().map(run).collect(),
    }
}

fn run(job: &Job) -> Run<'_> {
    let report = &job.report;
    let root = report.root_cause();
    let others =
        report.diagnoses.iter().filter(|one| root.is_none_or(|root| !std::ptr::eq(*one, root)));
    let others = others.take(MOST_LISTED).map(|one| {
        (
            one.role,
            shown(&one.title),
            shown(&one.evidence.first().map(reference).unwrap_or_default()),
        )
    });
    let warnings = report.evidence.warnings.iter().take(MOST_LISTED);
    let at_fault = root.map(|root| ranks::format(root.ranks.iter().copied())).unwrap_or_default();
    Run {
        name: shown(&job.name),
        fingerprint: job.fingerprint.as_deref(),
        failure: root.map(|root| failure(report, root)),
        others: others.collect(),
        stack: root.and_then(|root| Some(stack(report.thread_of(root)?, root))).unwrap_or_default(),
        tree: report.call_tree.iter().take(MOST_NODES).map(|call| node(call, &at_fault)).collect(),
        warnings: warnings.map(|warning| shown(&warning.message)).collect(),
    }
}

fn failure(report: &Report, root: &Diagnosis) -> Failure {
    let mut sources: Vec<&String> = Vec::new();
    for cited in &root.evidence {
        sources.extend(Some(&cited.source).filter(|source| !sources.contains(source)));
    }
    let in_code = root.blame.as_ref().and_then(|blame| {
        let line = (blame.line.map(u64::from), shown(blame.source_line.as_ref()?), true);
        Some(Excerpt { source: shown(blame.file.as_ref()?), lines: vec![line] })
    });
    let excerpts = sources.into_iter().map(|source| excerpt(report, source, &root.evidence));
    Failure {
        title: shown(&root.title),
        confidence: root.confidence.name(),
        place: shown(&whereabouts(root)),
        explanation: printable(&root.explanation).into(),
        advice: root.advice.iter().map(|step| shown(step)).collect(),
        hosts: root.hosts.iter().take(MOST_LISTED).map(|host| shown(host)).collect(),
        excerpts: excerpts.chain(in_code).collect(),
    }
}

fn excerpt(report: &Report, source: &str, evidence: &[Citation]) -> Excerpt {
    let cited = || evidence.iter().filter(|cited| cited.source == source);
    let log = report.evidence.logs.iter().find(|log| log.source == source);
    let is_near = |number: u64| {
        cited().filter_map(|one| one.line).any(|at| at.abs_diff(number) <= LINES_AROUND)
    };
    let near = log.into_iter().flat_map(|log| &log.lines).filter(|line| is_near(line.number));
    let mut numbered: BTreeMap<u64, (String, bool)> =
        near.map(|line| (line.number, (shown(&line.text), false))).collect();
    numbered.extend(cited().filter_map(|one| Some((one.line?, (shown(&one.text), true)))));
    let numbered =
        numbered.into_iter().map(|(number, (text, is_cited))| (Some(number), text, is_cited));
    let others = cited().filter(|one| one.line.is_none()).map(|one| (None, shown(&one.text), true));
    Excerpt { source: shown(source), lines: numbered.chain(others).collect() }
}

fn stack(thread: &Thread, root: &Diagnosis) -> Vec<FrameCells> {
    let length = thread.up_to_main().unwrap_or(&thread.frames).len();
    let blamed = root.blamed_frame();
    let row = |(at, frame): (usize, &Frame)| {
        let marks = [(frame.inlined, " [inlined]"), (frame.is_guess(), " [guess]")];
        let mut name = shown(&names::without_templates(&frame.label(), "<…>"));
        name.extend(marks.iter().filter(|(holds, _)| *holds).map(|(_, mark)| *mark));
        let place = frame.place().or(frame.module_name().map(String::from)).unwrap_or_default();
        let kind = if frame.own { "own" } else { "other" };
        (format!("#{at}"), name, shown(&place), if blamed == Some(at) { "blamed" } else { kind })
    };
    let mut rows: Vec<FrameCells> =
        thread.frames.iter().take(length.min(MOST_FRAMES)).enumerate().map(row).collect();
    let more = ((length - rows.len()) as u64).saturating_add(thread.frames_omitted);
    rows.extend(
        (more > 0).then(|| (String::new(), format!("… {more} more"), String::new(), "other")),
    );
    rows
}

fn node(call: &CallNode, at_fault: &str) -> Node {
    let name = shown(&names::without_templates(&call.function, "<…>"));
    let place = shown(call.place.as_deref().unwrap_or_default());
    let is_at_fault = !at_fault.is_empty() && call.ranks == at_fault;
    (call.depth, name, place, call.processes, shown(&call.members()), is_at_fault)
}
