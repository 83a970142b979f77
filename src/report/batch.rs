//! The formats of a triage.

use std::io::Write;

use anyhow::{Result, bail};

use super::document::{Document, Format, Look};
use super::printable::without_commands;
use super::{buckets, dot, github, html, json, junit, markdown, sarif};
use crate::redact;
use crate::triage::Triage;

impl Document for Triage {
    fn write(&self, format: Format, look: Look, out: &mut dyn Write) -> Result<()> {
        match (format, &self.jobs[..]) {
            (Format::Text, _) => {
                out.write_all(without_commands(&buckets::render(self, look)).as_bytes())?
            }
            (Format::Json, _) => json::write(self, out)?,
            (Format::Markdown, _) => out.write_all(markdown::of_batch(self, look).as_bytes())?,
            (Format::Html, _) => html::write(self, out)?,
            (Format::Junit, _) => junit::write(self, out)?,
            (Format::Sarif, _) => sarif::write(self, out)?,
            (Format::Github, _) => github::write(self, out)?,
            (Format::Dot, [only]) => dot::write(&only.report, out)?,
            (Format::Dot, _) => {
                bail!("dot draws one job; the html format draws each job of a batch")
            }
        }
        Ok(())
    }

    fn redacted(&self) -> Result<Box<dyn Document + '_>> {
        Ok(Box::new(redact::triage(self)?))
    }
}
