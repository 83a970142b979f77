//! Takes a program that is yet to run from the loader's findings to a report.

use std::cmp::Reverse;

use anyhow::Result;

use super::analyser::Analyser;
use crate::evidence::{Evidence, Fact, FactName, Outcome, Report, Role};
use crate::linkcheck::{self, Request};

/// Unlike a job's errors, these findings do not follow from one another: each needs its own fix,
/// and so its own verdict. The surest come first.
pub fn check(analyser: &Analyser, request: &Request) -> Result<Report> {
    let evidence = linkcheck::check(request, &analyser.rules.classes)?;
    let is_one_list = |a: &Fact, b: &Fact| a.name == FactName::LoadedLibrary && a.name == b.name;
    let verdicts = evidence
        .facts
        .chunk_by(is_one_list)
        .map(|facts| analyser.conclude(Evidence { facts: facts.to_vec(), ..Evidence::default() }));
    let mut diagnoses: Vec<_> = verdicts.flat_map(|verdict| verdict.diagnoses).collect();
    diagnoses.sort_by_key(|diagnosis| (diagnosis.role, Reverse(diagnosis.confidence)));
    let has_failed = diagnoses.iter().any(|diagnosis| diagnosis.role == Role::Cause);
    let outcome = Some(if has_failed { Outcome::Failed } else { Outcome::Unclear });
    Ok(Report { outcome, diagnoses, ..Report::new(evidence) })
}
