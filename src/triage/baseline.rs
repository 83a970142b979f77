//! Compares buckets with those of an earlier triage.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::Deserialize;

use super::clues::Index;
use super::first_recipe::{Entries, Fit};
use super::likeness::{details_differ, is_known};
use super::outcome::{Bucket, Gone, Triage};
use crate::evidence::{Warning, WarningCode};
use crate::rules::RuleSet;

/// The part of a triage report that a baseline needs; its jobs may have been taken out.
#[derive(Deserialize)]
pub struct Baseline {
    pub schema: u32,
    buckets: Vec<Bucket>,
}

impl Baseline {
    pub fn compare(mut self, triage: &mut Triage, rules: &RuleSet) {
        for old in self.buckets.iter_mut().flat_map(|bucket| &mut bucket.ingredients) {
            old.sorting = rules.sorting(&old.cause);
        }
        let matches = self.matches(triage, rules);
        // For each of our buckets, how many of tonight's it stands for, and whether only vaguely.
        let mut uses = vec![(0, false); self.buckets.len()];
        for (bucket, matches) in triage.buckets.iter_mut().zip(matches) {
            bucket.new = matches.is_empty();
            let is_vague = matches.values().all(|fit| *fit == Fit::Vague);
            matches.into_keys().for_each(|at| uses[at] = (uses[at].0 + 1, uses[at].1 || is_vague));
        }
        let vague = self.buckets.iter().zip(&uses).filter(|(old, (count, is_vague))| {
            *is_vague || *count > 1 && old.ingredients.iter().any(|it| it.recipe.is_none())
        });
        triage.warnings.extend(vague.map(|(old, _)| too_vague(old)));
        triage.buckets.sort_by_key(|bucket| !bucket.new);
        triage.compared = true;
        // A bug that one shard lacks may be in another.
        if triage.shard.is_none() {
            let gone = self.buckets.into_iter().zip(uses).filter(|(_, (count, _))| *count == 0);
            triage.gone = gone
                .map(|(Bucket { fingerprint, cause, title, signature, .. }, _)| Gone {
                    fingerprint,
                    cause,
                    title,
                    signature,
                })
                .collect();
        }
    }

    /// For each of tonight's buckets, the indexes of ours that stand for it.
    fn matches(&self, triage: &Triage, rules: &RuleSet) -> Vec<HashMap<usize, Fit>> {
        let all = self.buckets.iter().chain(&triage.buckets);
        let mut index = Index::new(all.flat_map(|bucket| &bucket.ingredients));
        let mut by_name = HashMap::<&str, Vec<usize>>::default();
        for (at, old) in self.buckets.iter().enumerate() {
            old.ingredients.iter().for_each(|ingredients| index.add(ingredients, at));
            by_name.entry(name(old)).or_default().push(at);
        }
        let first_recipe = Entries::of(&self.buckets);
        let jobs: HashMap<_, _> = triage.jobs.iter().map(|job| (&job.name, job)).collect();
        let matches_of = |new: &Bucket| {
            let members = new.jobs.par_iter().filter(|_| !first_recipe.is_empty());
            let members =
                members.filter_map(|name| Some((jobs[name], jobs[name].report.root_cause()?)));
            let mut fits: Vec<_> =
                members.flat_map_iter(|(job, root)| first_recipe.fits(job, root, rules)).collect();
            let alike = new.ingredients.iter().flat_map(|ingredients| index.alike(ingredients));
            let alike: HashSet<usize> =
                alike.chain(by_name.get(name(new)).into_iter().flatten().copied()).collect();
            let same = alike.into_iter().filter(|at| is_same(&self.buckets[*at], new));
            fits.extend(same.map(|at| (at, Fit::Exact)));
            // Of a bucket's fits, the last one is kept.
            fits.sort_by_key(|(_, fit)| *fit == Fit::Exact);
            fits.into_iter().collect()
        };
        triage.buckets.par_iter().map(matches_of).collect()
    }
}

/// Buckets of one name are one bug, unless a detail parts them.
fn name(bucket: &Bucket) -> &str {
    match bucket.ingredients.first() {
        Some(ingredients) if ingredients.sorting.one_bug => &bucket.cause,
        _ => &bucket.fingerprint,
    }
}

fn is_same(old: &Bucket, new: &Bucket) -> bool {
    let mut pairs =
        old.ingredients.iter().flat_map(|old| new.ingredients.iter().map(move |new| (old, new)));
    if name(old) == name(new) {
        return old.ingredients.is_empty() || pairs.any(|(old, new)| !details_differ(old, new));
    }
    pairs.any(|(old, new)| is_known(old, new))
}

fn too_vague(old: &Bucket) -> Warning {
    let message = format!(
        "the baseline should be made again: its entry {} ({}) is too vague to tell two bugs apart",
        old.fingerprint, old.signature
    );
    Warning { code: WarningCode::BaselineVague, source: None, message }
}
