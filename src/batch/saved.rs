//! Reads a saved triage report, as a shard to merge or as a baseline.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use crate::input::Input;
use crate::job::saved;
use crate::triage::{Baseline, Triage};

const MOST_INFLATION: u64 = 200;

pub fn triage(input: &Input) -> Result<Triage> {
    let mut triage = parse(input, |triage: &Triage| triage.schema)?;
    triage.jobs.iter_mut().for_each(|job| job.report.locate_blamed_frames());
    Ok(triage)
}

pub fn baseline(path: &Path) -> Result<Baseline> {
    Input::open(path)
        .and_then(|input| parse(&input, |baseline: &Baseline| baseline.schema))
        .context("--baseline needs the JSON of an earlier `hpcdiag triage`")
}

fn parse<T: DeserializeOwned>(input: &Input, schema: fn(&T) -> u32) -> Result<T> {
    let most = input.most_bytes(MOST_INFLATION);
    let stream = input.stream().with_context(|| format!("cannot read {}", input.name))?;
    saved::document(&input.name, &mut stream.take(most), "is not a whole triage report", schema)
}
