//! The formats of one job's report.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;

use super::document::{Document, Format, Look};
use super::printable::without_commands;
use super::{dot, json, markdown, terminal};
use crate::evidence::Report;
use crate::redact;
use crate::rules::RuleSet;
use crate::triage::{self, Job, Triage};

pub struct Single<'a> {
    pub report: Cow<'a, Report>,
    /// Some formats show the job as a batch of one, which is sorted by these.
    pub rules: &'a RuleSet,
}

impl Document for Single<'_> {
    fn write(&self, format: Format, look: Look, out: &mut dyn Write) -> Result<()> {
        let report = &*self.report;
        match format {
            Format::Text => {
                out.write_all(without_commands(&terminal::render(report, look)).as_bytes())?
            }
            Format::Json => json::write(report, out)?,
            Format::Dot => dot::write(report, out)?,
            Format::Markdown => out.write_all(markdown::of_job(report).as_bytes())?,
            Format::Html | Format::Junit | Format::Sarif | Format::Github => {
                batch_of_one(report, self.rules).write(format, look, out)?;
            }
        }
        Ok(())
    }

    fn redacted(&self) -> Result<Box<dyn Document + '_>> {
        Ok(Box::new(Single { report: Cow::Owned(redact::report(&self.report)?), ..*self }))
    }
}

fn batch_of_one(report: &Report, rules: &RuleSet) -> Triage {
    let logs = report.evidence.logs.iter().map(|log| &log.source);
    let processes = report.evidence.processes.iter().map(|process| &process.source);
    let cited = report.diagnoses.iter().flat_map(|one| &one.evidence).map(|cited| &cited.source);
    let sources: BTreeSet<&String> = logs.chain(processes).collect();
    let name =
        sources.first().copied().into_iter().chain(cited).next().map_or("job", String::as_str);
    let inputs = sources.into_iter().cloned().collect();
    let job = Job { name: name.into(), inputs, fingerprint: None, report: report.clone() };
    triage::sort(vec![job], Vec::new(), rules)
}
