//! Splits a batch by names alone, and checks that the parts of a merge make a whole.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use sha2::{Digest, Sha256};

use crate::evidence::ranks;
use crate::triage::Shard;

const MOST_SHARDS: u32 = 1 << 20;
/// The variables for a task's rank and the number of tasks. A launcher that runs inside another
/// passes the outer one's on, so the first pair that is set wins.
const LAUNCHERS: [(&str, &str); 6] = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("FLUX_TASK_RANK", "FLUX_JOB_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
];

/// Reads `I/N` or `auto`. Launchers count from 0 and CI systems from 1, so `N/N` is `0/N`.
pub fn parse(text: &str) -> Result<Shard, &'static str> {
    let numbers = |index: &str, count: &str| index.parse().ok().zip(count.parse().ok());
    let (index, count): (u32, u32) = if text == "auto" {
        let set = |(rank, size): &(&str, &str)| {
            numbers(&std::env::var(rank).ok()?, &std::env::var(size).ok()?)
        };
        let found = LAUNCHERS.iter().find_map(set);
        found.ok_or("no launcher has set a rank and a size; use srun or mpirun, or write I/N")?
    } else {
        let given = text.split_once('/').and_then(|(index, count)| numbers(index, count));
        given.ok_or("write it as I/N, such as 3/8, or as auto")?
    };
    if !(1..=MOST_SHARDS).contains(&count) || index > count {
        return Err("N must be from 1 to 1048576, and I no more than N");
    }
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
