//! Reads a saved report back as evidence. Its diagnoses are dropped: they saw only a part of the job.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::evidence::{Evidence, Fact, Log, Process, SCHEMA, Warning};
use crate::input::Input;

const LARGEST_REPORT: u64 = 4 << 30;

/// The parts of a report that are evidence.
#[derive(Deserialize)]
struct Saved {
    schema: u32,
    #[serde(default)]
    processes: Vec<Process>,
    #[serde(default)]
    logs: Vec<Log>,
    #[serde(default)]
    facts: Vec<Fact>,
    #[serde(default)]
    warnings: Vec<Warning>,
}

pub fn read(input: &Input) -> Result<Evidence> {
    let stream = input.stream().with_context(|| format!("cannot read {}", input.name))?;
    parse(&input.name, stream)
}

pub fn parse(name: &str, stream: impl Read) -> Result<Evidence> {
    let mut stream = BufReader::with_capacity(1 << 16, stream.take(LARGEST_REPORT));
    if stream.fill_buf().is_ok_and(|head| head.starts_with(b"\xef\xbb\xbf")) {
        stream.consume(3);
    }
    let saved: Saved =
        serde_json::from_reader(stream).with_context(|| format!("{name} is a damaged report"))?;
    ensure!(
        saved.schema <= SCHEMA,
        "{name} has schema {}, and this hpcdiag reads up to {SCHEMA}; use a newer one",
        saved.schema
    );
    let Saved { processes, logs, facts, warnings, .. } = saved;
    Ok(Evidence { processes, logs, facts, warnings })
}
