//! JUnit XML: a test case for each job, healthy or not, and an error for what could not be read.

use std::io::Write;

use anyhow::Result;
use foldhash::HashMap;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use rayon::prelude::*;

use super::printable::printable;
use super::summary::standing;
use super::terminal::{reference, whereabouts, without_failure};
use crate::evidence::{Citation, Diagnosis};
use crate::triage::{Bucket, Job, State, Triage};

pub fn write(triage: &Triage, out: &mut dyn Write) -> Result<()> {
    let buckets: HashMap<&String, &Bucket> =
        triage.buckets.iter().map(|bucket| (&bucket.fingerprint, bucket)).collect();
    let judged = triage.jobs.par_iter().filter(|job| job.state() != State::Unread);
    let cases = judged.map(|job| {
        let bucket = job.fingerprint.as_ref().and_then(|fingerprint| buckets.get(fingerprint));
        match bucket.zip(job.report.root_cause()) {
            Some((bucket, failure)) => failed(triage, job, bucket, failure),
            None => passed(job),
        }
    });
    let mut cases: Vec<TestCase> = cases.collect();
    cases.extend(triage.unjudged().into_iter().map(|unread| {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_type("unreadable").set_message(legal(&unread.reason));
        TestCase::new(legal(&unread.name), status)
    }));
    for case in &mut cases {
        // Dashboards follow a test by its class and name, so neither depends on the outcome.
        case.set_classname("hpcdiag");
    }
    let mut suite = TestSuite::new("jobs");
    suite.add_test_cases(cases);
    if !triage.warnings.is_empty() {
        let lines = triage.warnings.iter().map(|warning| legal(&warning.message));
        suite.set_system_err(lines.collect::<Vec<_>>().join("\n"));
    }
    let mut report = quick_junit::Report::new("hpcdiag");
    report.add_test_suite(suite);
    // Through a string, so that a closed pipe shows as the plain I/O error that it is.
    Ok(out.write_all(report.to_string()?.as_bytes())?)
}

fn passed(job: &Job) -> TestCase {
    let mut case = TestCase::new(legal(&job.name), TestCaseStatus::success());
    if job.state() == State::Unclear {
        let title = without_failure(&job.report).0.to_string();
        let lines = [title].into_iter().chain(job.report.ending.iter().map(quoted));
        case.set_system_out(lines.map(|line| legal(&line)).collect::<Vec<_>>().join("\n"));
        case.add_property(("outcome", "unclear"));
    }
    case
}

fn quoted(cited: &Citation) -> String {
    format!("{}  {}", reference(cited), cited.text)
}

fn failed(triage: &Triage, job: &Job, bucket: &Bucket, failure: &Diagnosis) -> TestCase {
    let mut lines = vec![whereabouts(failure), failure.explanation.clone(), String::new()];
    lines.extend(failure.evidence.iter().map(quoted));
    lines.push(String::new());
    lines.extend(failure.advice.iter().zip(1..).map(|(step, number)| format!("{number}. {step}")));
    lines.extend([String::new(), format!("{}  {}", bucket.fingerprint, bucket.signature)]);
    let description = lines.iter().map(|line| legal(line)).collect::<Vec<_>>().join("\n");
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
    status.set_message(legal(&failure.title)).set_description(description.trim());
    status.set_type(legal(failure.cause.as_ref().unwrap_or(&bucket.cause)));
    let mut case = TestCase::new(legal(&job.name), status);
    case.add_property(("fingerprint", bucket.fingerprint.as_str()));
    case.add_properties(standing(triage, bucket).map(|standing| ("baseline", standing)));
    case
}

/// XML 1.0 has no way to write control characters, U+FFFE or U+FFFF.
fn legal(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
