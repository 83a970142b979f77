//! SARIF 2.1.0: a rule for each cause, and a result for each bug.

use std::collections::BTreeSet;
use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::json;
use super::location::Location;
use super::printable::printable;
use super::summary::{jobs, sick_host};
use crate::evidence::{Diagnosis, Frame};
use crate::triage::{Bucket, Job, Triage};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const MOST_JOBS_NAMED: usize = 5;
const MOST_FRAMES: usize = 32;

pub fn write(triage: &Triage, out: &mut dyn Write) -> io::Result<()> {
    let causes: BTreeSet<&str> = triage.buckets.iter().map(|bucket| &*bucket.cause).collect();
    let rules = causes.iter().map(|cause| {
        json!({"id": cause, "shortDescription": message(&format!("A job failed: {}", cause.replace('-', " ")))})
    });
    let results = triage.examples().into_iter().map(|(bucket, job, failure)| {
        let mut result = result(bucket, job, failure);
        if triage.compared {
            result["baselineState"] = json!(if bucket.new { "new" } else { "unchanged" });
        }
        result
    });
    let sick = triage.sick_hosts.iter().map(|sick| sick_host(triage, sick));
    let unread = triage.unread.iter().map(|it| format!("{} was not read whole", it.name));
    let notices = triage.warnings.iter().map(|it| it.message.clone()).chain(unread).chain(sick);
    let notices = notices.map(|text| json!({"level": "warning", "message": message(&text)}));
    let driver = json!({"name": "hpcdiag", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(rules)});
    let run = json!({
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": Vec::from_iter(notices)}],
        "results": Vec::from_iter(results),
    });
    json::write(&json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}), out)
}

fn result(bucket: &Bucket, job: &Job, failure: &Diagnosis) -> Value {
    let jobs = jobs(&bucket.jobs, MOST_JOBS_NAMED);
    let text =
        format!("{}. {} {} ({jobs})", failure.title, failure.explanation, failure.advice.join(" "));
    let mut place =
        located(&Location::of(failure).unwrap_or_else(|| Location::new(&job.name, None)));
    if let Some(function) = failure.blame.as_ref().and_then(|blame| blame.function.as_ref()) {
        place["logicalLocations"] = json!([{"fullyQualifiedName": function, "kind": "function"}]);
    }
    let cited = failure.evidence.iter().zip(1..).map(|(cited, id)| {
        let mut place = located(&Location::of_citation(cited));
        (place["id"], place["message"]) = (json!(id), message(&cited.text));
        place
    });
    let stack = job.report.thread_of(failure).filter(|thread| !thread.frames.is_empty());
    let stack = stack.map(|thread| json!({"frames": Vec::from_iter(thread.frames.iter().take(MOST_FRAMES).map(frame))}));
    json!({
        "ruleId": bucket.cause,
        "level": if bucket.new { "error" } else { "warning" },
        "message": message(&text),
        "locations": [place],
        "relatedLocations": Vec::from_iter(cited),
        "stacks": Vec::from_iter(stack),
        "occurrenceCount": bucket.jobs.len(),
        "partialFingerprints": {"hpcdiag/v1": bucket.fingerprint},
        "properties": {"signature": bucket.signature, "confidence": bucket.confidence, "jobs": bucket.jobs},
    })
}

fn frame(frame: &Frame) -> Value {
    let source = frame.file.as_ref().map(|file| Location::new(file, frame.line.map(u64::from)));
    let mut place = source.as_ref().map_or(json!({}), located);
    place["message"] = message(&frame.label());
    json!({"location": place})
}

fn located(Location { path, line }: &Location) -> Value {
    let mut place = json!({"artifactLocation": {"uri": uri(path)}});
    if let Some(line) = line {
        place["region"] = json!({"startLine": line});
    }
    json!({"physicalLocation": place})
}

/// RFC 3986. A colon is encoded too, or a log could name a scheme.
fn uri(path: &str) -> String {
    const ENCODED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(path, ENCODED))
}

/// Even in plain text, `[text](target)` is a link and `{0}` a placeholder (sections 3.11.5 and 6).
fn message(text: &str) -> Value {
    let text = printable(text).replace('{', "{{").replace('}', "}}");
    let is_link = text.contains("](");
    let escaped = || text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({"text": if is_link { escaped() } else { text.clone() }})
}
