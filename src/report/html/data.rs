//! What the page shows of a triage: much less than the reports hold, so that large batches stay light.

use std::collections::BTreeSet;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use super::excerpts::{self, Excerpt};
use super::stacks::{self, Stack};
use super::{MOST_LISTED, shown};
use crate::evidence::{CallNode, Diagnosis, Report, Role};
use crate::names;
use crate::report::printable::printable;
use crate::report::summary::{headline, sick_host, standing, the_rest};
use crate::report::terminal::{ranks_at_fault, reference, whereabouts, without_failure};
use crate::triage::{Bucket, Job, State, Triage, Unread};

const MOST_NODES: usize = 400;

#[derive(Serialize)]
pub struct Page {
    headline: String,
    rest: String,
    /// The bugs, then the jobs that have none.
    groups: Vec<Group>,
    sick: Vec<Sick>,
    gone: Vec<String>,
    warnings: Vec<String>,
}

#[derive(Default, Serialize)]
struct Group {
    /// What an address calls it.
    key: String,
    /// Its colour, and its name in the legend.
    tone: &'static str,
    title: String,
    cause: String,
    signature: String,
    /// The example first.
    jobs: Vec<Run>,
}

#[derive(Serialize)]
struct Sick {
    text: String,
    /// The filter that shows the jobs which were counted.
    filter: String,
}

#[derive(Default, Serialize)]
struct Run {
    name: String,
    #[serde(flatten)]
    verdict: Verdict,
    /// What a filter finds it by, besides what the page shows.
    keys: BTreeSet<String>,
    others: Vec<Other>,
    stacks: Vec<Stack>,
    tree: Vec<Node>,
    warnings: Vec<String>,
}

#[derive(Default, Serialize)]
struct Verdict {
    title: String,
    confidence: Option<&'static str>,
    /// That of the first failure.
    host: Option<String>,
    place: String,
    explanation: String,
    advice: Vec<String>,
    /// That of the excerpts.
    heading: &'static str,
    excerpts: Vec<Excerpt>,
}

/// A diagnosis other than the root cause.
#[derive(Serialize)]
struct Other {
    role: Role,
    text: String,
}

#[derive(Serialize)]
struct Node {
    depth: usize,
    name: String,
    place: String,
    /// Of processes.
    count: usize,
    members: String,
    fault: bool,
}

pub fn of(triage: &Triage) -> Page {
    let jobs: HashMap<&String, &Job> = triage.jobs.iter().map(|job| (&job.name, job)).collect();
    let bug = |bucket: &Bucket| {
        let others = bucket.jobs.par_iter().filter(|name| **name != bucket.example);
        let names = [&bucket.example].into_par_iter().chain(others);
        Group {
            key: bucket.fingerprint.clone(),
            tone: standing(triage, bucket).unwrap_or("failed"),
            title: shown(&bucket.title),
            cause: shown(&bucket.cause),
            signature: shown(&bucket.signature),
            jobs: names.filter_map(|name| Some(run(jobs.get(name)?))).collect(),
        }
    };
    let without_a_bug = |key: &str, tone, title: &str, jobs: Vec<Run>| {
        let group = Group { key: key.into(), tone, title: title.into(), ..Group::default() };
        (!jobs.is_empty()).then_some(Group { jobs, ..group })
    };
    let runs_in = |state| triage.jobs_in(state).map(run).collect();
    let unread = triage.unjudged().into_iter().map(unread).collect();
    let mut groups: Vec<Group> = triage.buckets.par_iter().map(bug).collect();
    groups.extend(without_a_bug("unread", "unread", "Could not be read whole", unread));
    groups.extend(without_a_bug(
        "unclear",
        "unclear",
        "No sign of how they ended",
        runs_in(State::Unclear),
    ));
    groups.extend(without_a_bug("healthy", "finished", "Finished", runs_in(State::Finished)));
    let sick = triage.sick_hosts.iter().map(|sick| {
        let bug = sick.fingerprint.as_deref().unwrap_or_default();
        let filter = shown(format!("host:{} {bug}", sick.host).trim());
        Sick { text: shown(&sick_host(triage, sick)), filter }
    });
    Page {
        headline: headline(triage),
        rest: the_rest(triage),
        groups,
        sick: sick.collect(),
        gone: triage.gone.iter().map(|gone| shown(&gone.title)).collect(),
        warnings: triage.warnings.iter().map(|warning| shown(&warning.message)).collect(),
    }
}

fn unread(Unread { name, reason }: &Unread) -> Run {
    let verdict = Verdict {
        title: "It could not be read whole, and may have failed".into(),
        explanation: shown(reason),
        ..Verdict::default()
    };
    Run { name: shown(name), verdict, ..Run::default() }
}

fn run(job: &Job) -> Run {
    let report = &job.report;
    let root = report.root_cause().or_else(|| report.standstill());
    let others =
        report.diagnoses.iter().filter(|one| root.is_none_or(|root| !std::ptr::eq(*one, root)));
    let others = others.take(MOST_LISTED).map(|one| {
        let place = one.evidence.first().map(|cited| format!(" ({})", reference(cited)));
        Other { role: one.role, text: shown(&one.title) + &shown(&place.unwrap_or_default()) }
    });
    let warnings = report.evidence.warnings.iter().take(MOST_LISTED);
    let at_fault = ranks_at_fault(report);
    Run {
        name: shown(&job.name),
        verdict: root.map_or_else(|| ending(report), |root| failure(report, root)),
        keys: keys(job),
        others: others.collect(),
        stacks: stacks::of(report),
        tree: report.call_tree.iter().take(MOST_NODES).map(|call| node(call, &at_fault)).collect(),
        warnings: warnings.map(|warning| shown(&warning.message)).collect(),
    }
}

fn failure(report: &Report, root: &Diagnosis) -> Verdict {
    let mut excerpts = excerpts::around(&root.evidence, report);
    excerpts.extend(root.blame.as_ref().and_then(excerpts::of_source));
    Verdict {
        title: shown(&root.title),
        confidence: Some(root.confidence.name()),
        host: root.hosts.first().map(|host| shown(host.short())),
        place: shown(&whereabouts(root)),
        explanation: printable(&root.explanation).into(),
        advice: root.advice.iter().map(|step| printable(step).into()).collect(),
        heading: "Evidence",
        excerpts,
    }
}

fn ending(report: &Report) -> Verdict {
    let (title, heading) = without_failure(report);
    Verdict {
        title: title.into(),
        explanation: "No rule finds a crash, a hang or a kill.".into(),
        heading,
        excerpts: excerpts::around(&report.ending, report),
        ..Verdict::default()
    }
}

/// The job's files, ids, hosts and rules.
fn keys(job: &Job) -> BTreeSet<String> {
    let Report { diagnoses, evidence, .. } = &job.report;
    let lines = evidence.logs.iter().flat_map(|log| &log.lines);
    let hosts =
        diagnoses.iter().flat_map(|one| &one.hosts).chain(lines.flat_map(|line| &line.host));
    let hosts = hosts.chain(evidence.processes.iter().flat_map(|process| &process.host));
    let ids = evidence.processes.iter().flat_map(|process| &process.job_id);
    let rules = diagnoses.iter().map(|one| &one.rule);
    let texts = job.inputs.iter().chain(ids).chain(rules).map(String::as_str);
    texts.chain(hosts.map(|host| &**host)).map(shown).collect()
}

fn node(call: &CallNode, at_fault: &Option<String>) -> Node {
    Node {
        depth: call.depth,
        name: shown(&names::without_templates(&call.function, "<…>")),
        place: shown(call.place.as_deref().unwrap_or_default()),
        count: call.processes,
        members: shown(&call.members()),
        fault: at_fault.as_ref() == Some(&call.ranks),
    }
}
