//! Reads a saved triage report, as a shard to merge or as a baseline.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;

use crate::evidence::SCHEMA;
use crate::input::Input;
use crate::triage::{Baseline, Triage};

/// A compressed report is read up to this size, or to `MOST_INFLATION` times its stored size.
const ALWAYS_READ_BYTES: u64 = 256 << 20;
const MOST_INFLATION: u64 = 200;

pub fn triage(input: &Input) -> Result<Triage> {
    let mut triage: Triage = parse(input)?;
    check_schema(input, triage.schema)?;
    triage.jobs.iter_mut().for_each(|job| job.report.locate_blamed_frames());
    Ok(triage)
}

pub fn baseline(path: &Path) -> Result<Baseline> {
    let read = || {
        let input = Input::open(path)?;
        let baseline: Baseline = parse(&input)?;
        check_schema(&input, baseline.schema).map(|()| baseline)
    };
    read().context("--baseline needs the JSON of an earlier `hpcdiag triage`")
}

fn parse<T: DeserializeOwned>(input: &Input) -> Result<T> {
    let most = input.length.saturating_mul(MOST_INFLATION).max(ALWAYS_READ_BYTES);
    let stream = input.stream().with_context(|| format!("cannot read {}", input.name))?;
    let mut stream = BufReader::with_capacity(1 << 16, stream.take(most));
    if stream.fill_buf().is_ok_and(|head| head.starts_with(b"\xef\xbb\xbf")) {
        stream.consume(3);
    }
    serde_json::from_reader(stream)
        .with_context(|| format!("{} is not a whole triage report", input.name))
}

fn check_schema(input: &Input, schema: u32) -> Result<()> {
    ensure!(
        schema <= SCHEMA,
        "{} has schema {schema}, and this hpcdiag reads up to {SCHEMA}; use a newer one",
        input.name
    );
    Ok(())
}
