//! Sorts failed jobs into buckets, one a bug. The result depends on the jobs and not on their order.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::calls::Call;
use super::hosts;
use super::ingredients::{Ingredients, UNKNOWN};
use super::likeness::is_one_bug;
use super::outcome::{Bucket, Job, Triage};
use crate::evidence::{Confidence, SCHEMA, Warning};

const MOST_VARIANTS: usize = 16;

struct Failure {
    job: usize,
    confidence: Confidence,
    ingredients: Ingredients,
}

impl Failure {
    /// Lower is better: the example of a bucket is the failure with the best evidence.
    fn vagueness(&self) -> impl Ord + use<> {
        let Ingredients { frames, cause, detail, .. } = &self.ingredients;
        let count = |has: fn(&Call) -> bool| frames.iter().filter(|call| has(call)).count();
        let known = (count(|call| call.file.is_some()), count(|call| call.function.is_some()));
        let names: usize = frames.iter().flat_map(|call| &call.function).map(String::len).sum();
        let is_vague = [UNKNOWN, "invalid-access"].contains(&cause.as_str());
        (
            cause == UNKNOWN,
            Reverse((known, names)),
            is_vague,
            detail.is_none(),
            Reverse(self.confidence),
        )
    }
}

pub fn sort(mut jobs: Vec<Job>, mut warnings: Vec<Warning>) -> Triage {
    jobs.sort_by(|a, b| a.name.cmp(&b.name));
    warnings.sort();
    warnings.dedup();
    let failures = jobs.par_iter().enumerate().filter_map(|(job, Job { report, .. })| {
        let failure = report.root_cause()?;
        let ingredients = Ingredients::of(report, failure);
        Some(Failure { job, confidence: failure.confidence, ingredients })
    });
    let groups = join_poorer_views(by_fingerprint(failures.collect()));
    jobs.iter_mut().for_each(|job| job.fingerprint = None);
    let mut buckets: Vec<Bucket> =
        groups.into_iter().map(|group| bucket(group, &mut jobs)).collect();
    buckets.sort_by(|a, b| {
        (b.jobs.len(), &a.signature, &a.fingerprint).cmp(&(
            a.jobs.len(),
            &b.signature,
            &b.fingerprint,
        ))
    });
    Triage {
        schema: SCHEMA,
        kind: "triage".into(),
        shard: None,
        compared: false,
        buckets,
        gone: Vec::new(),
        sick_hosts: hosts::sick(&jobs),
        warnings,
        jobs,
    }
}

/// A fingerprint, and its failures with the best first. Never empty.
type Group = (String, Vec<Failure>);

fn by_fingerprint(failures: Vec<Failure>) -> Vec<Group> {
    let plain: Vec<String> =
        failures.iter().map(|one| one.ingredients.fingerprint(false)).collect();
    let mut details = HashMap::<&str, HashSet<String>>::default();
    for (fingerprint, failure) in plain.iter().zip(&failures) {
        details.entry(fingerprint).or_default().extend(failure.ingredients.detail.clone());
    }
    let mut groups = BTreeMap::<String, Vec<Failure>>::new();
    for (fingerprint, failure) in plain.iter().zip(failures) {
        let by_detail = details[fingerprint.as_str()].len() > 1;
        groups.entry(failure.ingredients.fingerprint(by_detail)).or_default().push(failure);
    }
    groups.values_mut().for_each(|failures| failures.sort_by_cached_key(Failure::vagueness));
    groups.into_iter().collect()
}

/// A backtrace that lacks names or inlined calls joins the one bug that it can be. If it can be
/// either of two, it stays apart.
fn join_poorer_views(mut groups: Vec<Group>) -> Vec<Group> {
    groups.sort_by_cached_key(|(_, failures)| failures[0].vagueness());
    let mut joined: Vec<Group> = Vec::new();
    let mut by_clue = HashMap::<String, Vec<usize>>::default();
    for (fingerprint, failures) in groups {
        let ours = &failures[0].ingredients;
        let clues = clues(ours);
        let mut alike: Vec<usize> =
            clues.iter().filter_map(|clue| by_clue.get(clue)).flatten().copied().collect();
        alike.sort_unstable();
        alike.dedup();
        alike.retain(|at| is_one_bug(&joined[*at].1[0].ingredients, ours));
        if let [only] = alike[..] {
            joined[only].1.extend(failures);
        } else {
            clues.into_iter().for_each(|clue| by_clue.entry(clue).or_default().push(joined.len()));
            joined.push((fingerprint, failures));
        }
    }
    joined
}

/// Two views of one bug share one of these, which spares comparing every pair.
fn clues(ingredients: &Ingredients) -> Vec<String> {
    let frames = &ingredients.frames;
    let innermost = frames.first().into_iter().chain(frames.iter().find(|call| !call.inlined));
    let names = innermost.clone().flat_map(|call| &call.function).chain(&ingredients.function);
    let sites = innermost.filter_map(Call::site).map(|(module, at)| format!("{module}+{at}"));
    names.filter_map(|name| name.rsplit("::").next()).map(String::from).chain(sites).collect()
}

fn bucket((fingerprint, failures): Group, jobs: &mut [Job]) -> Bucket {
    let mut members: Vec<usize> = failures.iter().map(|failure| failure.job).collect();
    members.sort_unstable();
    members.iter().for_each(|at| jobs[*at].fingerprint = Some(fingerprint.clone()));
    let best = &failures[0];
    let example = &jobs[best.job];
    let title = example.report.root_cause().map_or("", |root| &root.title);
    // Several bugs can have the title "The program exited with status 1".
    let words = best.ingredients.last_words.as_ref().filter(|_| best.ingredients.frames.is_empty());
    let mut seen = HashSet::default();
    let variants = failures.iter().map(|failure| &failure.ingredients);
    let variants = variants.filter(|one| seen.insert((one.fingerprint(true), one.rule.clone())));
    Bucket {
        cause: best.ingredients.cause.clone(),
        title: words.map_or(title.into(), |words| format!("{title}: {words}")),
        signature: best.ingredients.signature(),
        confidence: best.confidence,
        new: true,
        jobs: members.iter().map(|at| jobs[*at].name.clone()).collect(),
        example: example.name.clone(),
        ingredients: variants.take(MOST_VARIANTS).cloned().collect(),
        fingerprint,
    }
}
