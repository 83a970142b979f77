//! Runs the stages in order, from opened inputs to a report.

mod core;

use anyhow::Result;

use crate::evidence::{Evidence, Report};
use crate::input::{Input, Kind};
use crate::symbols::Library;

pub struct Analyser {
    pub library: Library,
    pub arguments: bool,
}

impl Analyser {
    pub fn read(&self, input: &Input) -> Result<Evidence> {
        match input.kind {
            Kind::Core => core::read(input, &self.library, self.arguments),
            _ => crate::text::Reader::new(&Errors(vec!["error".into()])).read(input),
        }
    }

    pub fn conclude(&self, evidence: Evidence) -> Report {
        Report::new(Vec::new(), Vec::new(), evidence)
    }
}

struct Errors(Vec<String>);

impl crate::text::Wanted for Errors {
    fn literals(&self) -> &[String] {
        &self.0
    }

    fn pattern_of(&self, literal: usize, _line: &crate::evidence::Line) -> Option<usize> {
        Some(literal)
    }
}
