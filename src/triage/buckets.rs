//! Sorts failed jobs into buckets, one a bug. The result depends on the jobs and not on their order.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::calls::Call;
use super::clues::Index;
use super::ingredients::{Ingredients, UNKNOWN};
use super::likeness::is_one_bug;
use super::outcome::{Bucket, Job, Triage};
use super::{hosts, titles, unread};
use crate::evidence::{Confidence, SCHEMA, Warning};
use crate::rules::RuleSet;

const MOST_VARIANTS: usize = 16;

struct Failure {
    job: usize,
    confidence: Confidence,
    ingredients: Ingredients,
}

impl Failure {
    /// Lower is better: the example of a bucket is the failure with the best evidence.
    fn vagueness(&self) -> impl Ord + use<> {
        let Ingredients { frames, cause, detail, sorting, .. } = &self.ingredients;
        let count = |has: fn(&Call) -> bool| frames.iter().filter(|call| has(call)).count();
        let known = (count(|call| call.file.is_some()), count(|call| call.function.is_some()));
        let names: usize = frames.iter().flat_map(|call| &call.function).map(String::len).sum();
        (
            cause == UNKNOWN,
            Reverse((known, names)),
            sorting.unspecific,
            detail.is_none(),
            Reverse(self.confidence),
        )
    }
}

pub fn sort(mut jobs: Vec<Job>, mut warnings: Vec<Warning>, rules: &RuleSet) -> Triage {
    jobs.sort_by(|a, b| a.name.cmp(&b.name));
    warnings.sort();
    warnings.dedup();
    let failures = jobs.par_iter().enumerate().filter_map(|(job, Job { report, .. })| {
        let failure = report.root_cause()?;
        let ingredients = Ingredients::of(report, failure, rules);
        Some(Failure { job, confidence: failure.confidence, ingredients })
    });
    let groups = join_poorer_views(by_fingerprint(failures.collect()));
    jobs.iter_mut().for_each(|job| job.fingerprint = None);
    let words: Vec<_> = groups.iter().map(|(_, failures)| words(&failures[0], &jobs)).collect();
    let mut buckets: Vec<Bucket> =
        groups.into_iter().map(|group| bucket(group, &mut jobs)).collect();
    titles::tell_apart(&mut buckets, &words);
    buckets.sort_by_cached_key(|it| {
        (Reverse(it.jobs.len()), it.signature.clone(), it.fingerprint.clone())
    });
    Triage {
        schema: SCHEMA,
        kind: "triage".into(),
        buckets,
        sick_hosts: hosts::sick(&jobs),
        unread: unread::list(&jobs, &warnings),
        warnings,
        jobs,
        ..Triage::default()
    }
}

/// A fingerprint, and its failures with the best first. Never empty.
type Group = (String, Vec<Failure>);

fn by_fingerprint(failures: Vec<Failure>) -> Vec<Group> {
    let plain: Vec<String> =
        failures.iter().map(|one| one.ingredients.fingerprint(false)).collect();
    let mut details = HashMap::<&str, HashSet<Vec<String>>>::default();
    for (fingerprint, failure) in plain.iter().zip(&failures) {
        let particulars: Vec<String> = failure.ingredients.particulars().cloned().collect();
        details
            .entry(fingerprint)
            .or_default()
            .extend(Some(particulars).filter(|it| !it.is_empty()));
    }
    let mut groups = BTreeMap::<String, Vec<Failure>>::new();
    for (fingerprint, failure) in plain.iter().zip(failures) {
        let by_detail = details[fingerprint.as_str()].len() > 1;
        groups.entry(failure.ingredients.fingerprint(by_detail)).or_default().push(failure);
    }
    for failures in groups.values_mut() {
        // Of failures without a stack, the commonest kind speaks for all.
        let mut counts = HashMap::<String, usize>::default();
        for Failure { ingredients, .. } in
            failures.iter().filter(|it| it.ingredients.frames.is_empty())
        {
            *counts.entry(ingredients.rule.clone()).or_default() += 1;
        }
        failures
            .sort_by_cached_key(|it| (Reverse(counts.get(&it.ingredients.rule)), it.vagueness()));
    }
    groups.into_iter().collect()
}

/// A backtrace that lacks names or inlined calls joins the one bug that it can be. If it can be
/// either of two, it stays apart.
fn join_poorer_views(mut groups: Vec<Group>) -> Vec<Group> {
    groups.sort_by_cached_key(|(_, failures)| failures[0].vagueness());
    let best: Vec<Ingredients> = groups.iter().map(|(_, it)| it[0].ingredients.clone()).collect();
    let mut index = Index::new(best.iter());
    let mut joined: Vec<Group> = Vec::new();
    for ((fingerprint, failures), ours) in groups.into_iter().zip(&best) {
        let mut alike =
            index.alike(ours).filter(|at| is_one_bug(&joined[*at].1[0].ingredients, ours));
        match alike.next().filter(|first| alike.all(|other| other == *first)) {
            Some(only) => joined[only].1.extend(failures),
            None => {
                drop(alike);
                index.add(ours, joined.len());
                joined.push((fingerprint, failures));
            }
        }
    }
    joined
}

/// What the failure is known by, as it was printed.
fn words(failure: &Failure, jobs: &[Job]) -> Option<String> {
    let root = jobs[failure.job].report.root_cause()?;
    let is_known_by_its_line =
        failure.ingredients.frames.is_empty() && failure.ingredients.title.is_none();
    let line = root.evidence.first().filter(|_| is_known_by_its_line).map(|cited| &cited.text);
    root.message.as_ref().or(line).cloned()
}

fn bucket((fingerprint, failures): Group, jobs: &mut [Job]) -> Bucket {
    let mut members: Vec<usize> = failures.iter().map(|failure| failure.job).collect();
    members.sort_unstable();
    members.iter().for_each(|at| jobs[*at].fingerprint = Some(fingerprint.clone()));
    let best = &failures[0];
    let example = &jobs[best.job];
    let title = example.report.root_cause().map_or("", |root| &root.title);
    let mut seen = HashSet::default();
    let variants = failures.iter().map(|failure| &failure.ingredients);
    let variants =
        variants.filter(|one| seen.insert((one.fingerprint(true), &one.rule, &one.line)));
    Bucket {
        cause: best.ingredients.cause.clone(),
        title: title.into(),
        signature: best.ingredients.signature(),
        confidence: best.confidence,
        new: true,
        jobs: members.iter().map(|at| jobs[*at].name.clone()).collect(),
        example: example.name.clone(),
        ingredients: variants.take(MOST_VARIANTS).cloned().collect(),
        fingerprint,
    }
}
