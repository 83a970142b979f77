//! The formats of one job's report.

use std::io::Write;

use anyhow::Result;

use super::document::{Document, Format, Look};
use super::{dot, json, text};
use crate::evidence::Report;

impl Document for Report {
    fn write(&self, format: Format, look: Look, out: &mut dyn Write) -> Result<()> {
        match format {
            Format::Text => out.write_all(text::render(self, look).as_bytes())?,
            Format::Json => json::write(self, out)?,
            Format::Dot => dot::write(self, out)?,
        }
        Ok(())
    }
}
