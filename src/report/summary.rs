//! The sentences about a triage that several formats share.

use super::terminal::counted;
use crate::triage::{Bucket, SickHost, Skip, State, Triage};
use crate::words::some_of;

/// `31 of 40 jobs failed, from 4 bugs; 1 is new`.
pub fn headline(triage: &Triage) -> String {
    let new = match triage.buckets.iter().filter(|bucket| bucket.new).count() {
        _ if !triage.compared => String::new(),
        0 => "; none is new".into(),
        1 => "; 1 is new".into(),
        count => format!("; {count} are new"),
    };
    let shard = triage.shard.map(|shard| format!(" (shard {} of {})", shard.index, shard.count));
    let shard = shard.unwrap_or_default();
    let unread = match triage.unjudged().len() {
        0 => String::new(),
        count => format!("; {count} could not be read whole"),
    };
    let jobs = counted(triage.jobs.len() - triage.jobs_in(State::Unread).count(), "job");
    match triage.jobs_in(State::Failed).count() {
        0 => format!("no failure in {jobs}{unread}{shard}"),
        failed => {
            let bugs = counted(triage.buckets.len(), "bug");
            format!("{failed} of {jobs} failed, from {bugs}{new}{unread}{shard}")
        }
    }
}

/// What the headline leaves out: `3 jobs finished. No sign of how 1 job ended. Skipped: 2 programs.`
pub fn the_rest(triage: &Triage) -> String {
    let jobs = |state| {
        Some(triage.jobs_in(state).count())
            .filter(|count| *count > 0)
            .map(|count| counted(count, "job"))
    };
    let skipped = triage.skipped.iter().map(|(why, count)| {
        let noun = match why {
            Skip::NoLog => "source or data file",
            Skip::Binary => "binary file",
            Skip::Program => "program",
            Skip::OwnReport => "hpcdiag report",
            Skip::Hidden => "hidden path",
            Skip::Link => "link",
            Skip::Special => "special file",
        };
        counted(*count, noun)
    });
    let skipped = skipped.collect::<Vec<_>>().join(", ");
    let sentences = [
        jobs(State::Finished).map(|jobs| format!("{jobs} finished.")),
        jobs(State::Unclear).map(|jobs| format!("No sign of how {jobs} ended.")),
        (!skipped.is_empty()).then(|| format!("Skipped: {skipped}.")),
    ];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// `new` or `known`, where there is a baseline.
pub fn standing(triage: &Triage, bucket: &Bucket) -> Option<&'static str> {
    triage.compared.then_some(if bucket.new { "new" } else { "known" })
}

/// `12 jobs: a, b and 10 more`.
pub fn jobs(names: &[String], most: usize) -> String {
    format!("{}: {}", counted(names.len(), "job"), some_of(names, most))
}

pub fn sick_host(triage: &Triage, sick: &SickHost) -> String {
    let SickHost { host, failures, out_of, .. } = sick;
    let bucket =
        triage.buckets.iter().find(|one| Some(&one.fingerprint) == sick.fingerprint.as_ref());
    let which = bucket.map(|bucket| format!(" “{}”", bucket.title)).unwrap_or_default();
    let advice = match sick.other_hosts {
        0 => "It may be a sick node, or the only one that the jobs ran on.",
        _ => "That points to a sick node: run the jobs elsewhere, and have it checked.",
    };
    format!("{host} had {failures} of the {out_of} failures{which} that name a host. {advice}")
}
