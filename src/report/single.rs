//! The formats of one job's report.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;

use super::document::{Document, Format, Look};
use super::printable::without_commands;
use super::{dot, json, markdown, terminal};
use crate::evidence::Report;
use crate::redact;
use crate::triage::{self, Job, Triage};

impl Document for Report {
    fn write(&self, format: Format, look: Look, out: &mut dyn Write) -> Result<()> {
        match format {
            Format::Text => {
                out.write_all(without_commands(&terminal::render(self, look)).as_bytes())?
            }
            Format::Json => json::write(self, out)?,
            Format::Dot => dot::write(self, out)?,
            Format::Markdown => out.write_all(markdown::of_job(self).as_bytes())?,
            Format::Html | Format::Junit | Format::Sarif | Format::Github => {
                batch_of_one(self).write(format, look, out)?;
            }
        }
        Ok(())
    }

    fn redacted(&self) -> Result<Box<dyn Document>> {
        Ok(Box::new(redact::report(self)?))
    }
}

fn batch_of_one(report: &Report) -> Triage {
    let logs = report.evidence.logs.iter().map(|log| &log.source);
    let processes = report.evidence.processes.iter().map(|process| &process.source);
    let cited = report.diagnoses.iter().flat_map(|one| &one.evidence).map(|cited| &cited.source);
    let sources: BTreeSet<&String> = logs.chain(processes).collect();
    let name =
        sources.first().copied().into_iter().chain(cited).next().map_or("job", String::as_str);
    let inputs = sources.into_iter().cloned().collect();
    let job = Job { name: name.into(), inputs, fingerprint: None, report: report.clone() };
    triage::sort(vec![job], Vec::new())
}
