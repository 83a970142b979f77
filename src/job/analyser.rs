//! Reads any kind of input into evidence, and concludes on the evidence of a job.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Result, bail};
use rayon::prelude::*;

use super::{assemble, core, saved};
use crate::diagnose::diagnose;
use crate::evidence::{Evidence, Report, Warning, WarningCode};
use crate::input::{Input, Kind};
use crate::rules::RuleSet;
use crate::symbols::Binaries;
use crate::text;

/// One serves all jobs and threads of a run, so that they share parsed binaries and compiled rules.
pub struct Analyser<'a> {
    pub rules: &'a RuleSet,
    pub binaries: Binaries,
    /// Whether to read the crashed thread's arguments.
    arguments: bool,
    text: OnceLock<text::Reader<'a>>,
}

impl<'a> Analyser<'a> {
    pub fn new(rules: &'a RuleSet, binaries: Binaries, arguments: bool) -> Self {
        Analyser { rules, binaries, arguments, text: OnceLock::new() }
    }

    pub fn read(&self, input: &Input) -> Result<Evidence> {
        let name = &input.name;
        match input.kind {
            Kind::Core => core::read(input, &self.binaries, &self.rules.launchers, self.arguments),
            Kind::Report => saved::read(input),
            Kind::Text => Ok(self.of_text(self.text().read(input)?)),
            Kind::Program => bail!(
                "{name} is a program or a library, not a core; pass it with --exe, or to `hpcdiag check`"
            ),
            Kind::Triage => {
                bail!("{name} is a triage report of many jobs; `hpcdiag triage` reads it")
            }
            Kind::Tar => bail!("{name} is an archive; `hpcdiag triage` reads it"),
            Kind::Binary => bail!("{name} is neither a core, a log nor a saved report"),
        }
    }

    /// For a log that is in memory.
    pub fn read_text(&self, source: &str, bytes: &[u8]) -> Evidence {
        self.of_text(self.text().read_bytes(source, bytes))
    }

    /// Reads the files of one job. One that cannot be read becomes a warning, unless none can.
    pub fn read_all(&self, paths: &[PathBuf]) -> Result<Evidence> {
        let parts: Vec<_> = paths.par_iter().map(|path| self.read(&Input::open(path)?)).collect();
        if parts.iter().all(Result::is_err) {
            let reasons: Vec<_> = parts
                .iter()
                .filter_map(|part| part.as_ref().err())
                .map(|error| format!("{error:#}"))
                .collect();
            bail!("{}", reasons.join("\n"));
        }
        let mut evidence = Evidence::default();
        for (path, part) in paths.iter().zip(parts) {
            match part {
                Ok(part) => evidence.absorb(part),
                Err(error) => evidence.warnings.push(Warning::new(
                    WarningCode::UnreadableInput,
                    &path.to_string_lossy(),
                    format!("{error:#}"),
                )),
            }
        }
        Ok(evidence)
    }

    pub fn conclude(&self, mut evidence: Evidence) -> Report {
        assemble::assemble(&mut evidence);
        let mut report = diagnose(evidence, self.rules);
        for blame in report.diagnoses.iter_mut().filter_map(|diagnosis| diagnosis.blame.as_mut()) {
            blame.source_line = self.binaries.source_line(blame);
        }
        report
    }

    fn of_text(&self, mut evidence: Evidence) -> Evidence {
        self.binaries.symbolise_text(&mut evidence);
        evidence
    }

    fn text(&self) -> &text::Reader<'a> {
        // Not `get_or_init` alone: a thread that waits for the pool there can be handed a log to read.
        self.text.get().unwrap_or_else(|| {
            let reader = text::Reader::new(self.rules);
            self.text.get_or_init(|| reader)
        })
    }
}
