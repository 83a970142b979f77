//! Compares buckets with those of an earlier triage.

use rayon::prelude::*;
use serde::Deserialize;

use super::likeness::{details_differ, is_known};
use super::outcome::{Bucket, Gone, Triage};

/// The part of a triage report that a baseline needs; its jobs may have been taken out.
#[derive(Deserialize)]
pub struct Baseline {
    pub schema: u32,
    buckets: Vec<Bucket>,
}

impl Baseline {
    pub fn compare(self, triage: &mut Triage) {
        let matches: Vec<Vec<usize>> = triage
            .buckets
            .par_iter()
            .map(|new| {
                (0..self.buckets.len()).filter(|at| is_same(&self.buckets[*at], new)).collect()
            })
            .collect();
        let mut is_back = vec![false; self.buckets.len()];
        for (bucket, matches) in triage.buckets.iter_mut().zip(matches) {
            bucket.new = matches.is_empty();
            matches.into_iter().for_each(|at| is_back[at] = true);
        }
        triage.buckets.sort_by_key(|bucket| !bucket.new);
        triage.compared = true;
        // A bug that one shard lacks may be in another.
        if triage.shard.is_none() {
            let gone = self.buckets.into_iter().zip(is_back).filter(|(_, is_back)| !is_back);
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
}

fn is_same(old: &Bucket, new: &Bucket) -> bool {
    let mut pairs =
        old.ingredients.iter().flat_map(|old| new.ingredients.iter().map(move |new| (old, new)));
    if old.fingerprint == new.fingerprint {
        return old.ingredients.is_empty() || pairs.any(|(old, new)| !details_differ(old, new));
    }
    pairs.any(|(old, new)| is_known(old, new))
}
