//! Lists what could not be read, so that it never passes for healthy.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::outcome::{Job, Unread};
use crate::evidence::Warning;

/// One entry for each job or other path, with the first reason.
pub fn list(jobs: &[Job], warnings: &[Warning]) -> Vec<Unread> {
    let of_jobs = jobs.iter().flat_map(|job| {
        job.report.evidence.warnings.iter().map(move |warning| (&job.name, warning))
    });
    let told: HashSet<&Warning> = of_jobs.clone().map(|(_, warning)| warning).collect();
    let others = warnings.iter().filter(|warning| !told.contains(warning));
    let others = others.filter_map(|warning| Some((warning.source.as_ref()?, warning)));
    let mut reasons = BTreeMap::new();
    for (name, warning) in of_jobs.chain(others).filter(|(_, warning)| warning.is_of_a_loss()) {
        reasons.entry(name).or_insert(&warning.message);
    }
    let unread =
        |(name, reason): (&String, &String)| Unread { name: name.clone(), reason: reason.clone() };
    reasons.into_iter().map(unread).collect()
}
