//! Splits a batch by names alone, and checks that the parts of a merge make a whole.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use crate::evidence::ranks;
use crate::rules::{Launchers, Variables};
use crate::triage::Shard;

const MOST_SHARDS: u32 = 1 << 20;

/// What `--shard` asks for.
#[derive(Clone, Copy)]
pub enum Choice {
    Auto,
    Given(Shard),
}

/// Reads `I/N` or `auto`.
pub fn parse(text: &str) -> Result<Choice> {
    if text == "auto" {
        return Ok(Choice::Auto);
    }
    let (index, count) = text.split_once('/').unwrap_or_default();
    let numbers = index.parse().ok().zip(count.parse().ok());
    numbered(numbers.context("write it as I/N, such as 3/8, or as auto")?).map(Choice::Given)
}

impl Choice {
    /// A batch script is no rank, but serves as the first if no launcher has started us.
    pub fn shard(self, launchers: &Launchers) -> Result<Shard> {
        if let Choice::Given(shard) = self {
            return Ok(shard);
        }
        let variables: Variables = &|name| std::env::var(name).ok();
        let started = launchers.iter().filter(|launcher| launcher.has_started(variables));
        let numbers = started
            .chain(launchers.iter())
            .find_map(|it| it.rank(variables).zip(it.size(variables)));
        let advice = "no launcher has set a rank and a size; use srun or mpirun, or write I/N";
        numbers.context(advice).and_then(numbered).context("cannot use --shard auto")
    }
}

/// Launchers count from 0 and CI systems from 1, so `N/N` is `0/N`.
fn numbered((index, count): (u32, u32)) -> Result<Shard> {
    let fits = (1..=MOST_SHARDS).contains(&count) && index <= count;
    ensure!(fits, "N must be from 1 to {MOST_SHARDS}, and I no more than N");
    Ok(Shard { index: index % count, count, attach: false })
}

/// By a hash, so that shards agree even if files appear while they start.
pub fn owns(shard: Option<Shard>, key: &str) -> bool {
    shard.is_none_or(|Shard { index, count, .. }| {
        let hash = Sha256::digest(key);
        u32::from_le_bytes([hash[0], hash[1], hash[2], hash[3]]) % count == index
    })
}

/// A lost shard would let its failures pass the gate.
pub fn check_whole(parts: &[(&str, Shard)]) -> Result<()> {
    let Some((first, whole)) = parts.first() else { return Ok(()) };
    let mut seen = BTreeMap::new();
    for (name, shard) in parts {
        ensure!(
            shard.index < shard.count && shard.count <= MOST_SHARDS,
            "{name} is a damaged shard"
        );
        ensure!(
            (shard.count, shard.attach) == (whole.count, whole.attach),
            "{first} and {name} are shards of different runs"
        );
        if let Some(other) = seen.insert(shard.index, name) {
            bail!("{other} and {name} are both shard {} of {}", shard.index, shard.count);
        }
    }
    let missing = ranks::format((0..whole.count).filter(|index| !seen.contains_key(index)));
    ensure!(
        missing.is_empty(),
        "of {} shards, counted from 0, these are missing: {missing}",
        whole.count
    );
    Ok(())
}
