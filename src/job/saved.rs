//! Reads a saved report back as evidence. Its diagnoses are dropped: they saw only a part of the job.

use std::io::{BufReader, Read};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::evidence::{Evidence, Fact, Log, Process, SCHEMA, Warning};
use crate::input::{self, Input};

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
    let stream = &mut stream.take(LARGEST_REPORT);
    let Saved { processes, logs, facts, warnings, .. } =
        document(name, stream, "is a damaged report", |saved: &Saved| saved.schema)?;
    Ok(Evidence { processes, logs, facts, warnings })
}

/// Any JSON that hpcdiag saved. `damaged` is said of one that does not parse. With one type of
/// stream, the parsers of all evidence are compiled once.
pub fn document<T: DeserializeOwned>(
    name: &str,
    stream: &mut dyn Read,
    damaged: &str,
    schema: fn(&T) -> u32,
) -> Result<T> {
    let stream = BufReader::with_capacity(1 << 16, input::decoded(stream));
    let document = serde_json::from_reader(stream).with_context(|| format!("{name} {damaged}"))?;
    let schema = schema(&document);
    ensure!(
        schema <= SCHEMA,
        "{name} has schema {schema}, and this hpcdiag reads up to {SCHEMA}; use a newer one"
    );
    Ok(document)
}
