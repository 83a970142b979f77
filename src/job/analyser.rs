//! Reads any kind of input into evidence, and concludes on the evidence of a job.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use super::crowd::Crowd;
use super::good::GoodRuns;
use super::{assemble, core, saved};
use crate::diagnose::{Asked, diagnose};
use crate::evidence::{Evidence, Report, Warning, WarningCode};
use crate::input::{self, Input, Kind};
use crate::inspect::Shown;
use crate::rules::RuleSet;
use crate::symbols::Binaries;
use crate::text;

/// One serves all jobs and threads of a run, so that they share parsed binaries and compiled rules.
pub struct Analyser<'a> {
    pub rules: &'a RuleSet,
    pub binaries: Binaries,
    shown: Shown,
    pub asked: Asked,
    pub good_runs: GoodRuns,
    text: OnceLock<text::Reader<'a>>,
}

impl<'a> Analyser<'a> {
    pub fn new(rules: &'a RuleSet, binaries: Binaries, shown: Shown) -> Self {
        Analyser {
            rules,
            binaries,
            shown,
            asked: Asked::default(),
            good_runs: GoodRuns::default(),
            text: OnceLock::new(),
        }
    }

    pub fn read(&self, input: &Input) -> Result<Evidence> {
        let name = &input.name;
        match input.kind {
            Kind::Core => core::read(input, &self.binaries, &self.rules.launchers, self.shown),
            Kind::Report => saved::read(input),
            Kind::Text => {
                let mut evidence = self.text().read(input)?;
                self.good_runs.compare(input, &mut evidence, self.rules);
                Ok(self.of_text(evidence))
            }
            Kind::Program => bail!(
                "{name} is a program or a library, not a core; pass it with --exe, or to `hpcdiag check`"
            ),
            Kind::Triage => {
                bail!("{name} is a triage report of many jobs; `hpcdiag triage` reads it")
            }
            Kind::Tar | Kind::Zip => bail!("{name} is an archive; `hpcdiag triage` reads it"),
            Kind::Binary => bail!("{name} is neither a core, a log nor a saved report"),
        }
    }

    /// For a log that is in memory.
    pub fn read_text(&self, source: &str, bytes: &[u8]) -> Evidence {
        self.of_text(self.text().read_bytes(source, bytes))
    }

    /// Reads the files of one job. One that cannot be read becomes a warning, unless none can.
    pub fn read_all(&self, paths: &[PathBuf]) -> Result<Evidence> {
        let (evidence, count) = self.read_and_count(paths);
        let reasons = evidence.warnings.iter().map(|warning| warning.message.as_str());
        ensure!(count > 0, "{}", Vec::from_iter(reasons).join("\n"));
        Ok(evidence)
    }

    /// A file that cannot be read becomes a warning.
    pub fn read_each(&self, paths: &[PathBuf]) -> Evidence {
        self.read_and_count(paths).0
    }

    fn read_and_count(&self, paths: &[PathBuf]) -> (Evidence, usize) {
        /// Only so many files' evidence is held apart from the whole.
        const AT_ONCE: usize = 1024;
        let (mut evidence, mut count) = (Evidence::default(), 0);
        let mut crowd = Crowd::default();
        evidence.processes.reserve(paths.len());
        let mut paths = Vec::from_iter(paths);
        paths.sort_by_key(|path| path.as_os_str());
        for paths in paths.chunks(AT_ONCE) {
            let parts: Vec<_> =
                paths.par_iter().map(|path| self.read(&Input::open(path)?)).collect();
            for (path, part) in paths.iter().zip(parts) {
                count += usize::from(part.is_ok());
                match part {
                    Ok(part) => evidence.absorb(crowd.thinned(part)),
                    Err(error) => evidence.warnings.push(unread(path, &error)),
                }
            }
        }
        (evidence, count)
    }

    pub fn conclude(&self, mut evidence: Evidence) -> Report {
        assemble::assemble(&mut evidence);
        let mut report = diagnose(evidence, self.rules, self.asked);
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
        self.text.get_or_init(|| text::Reader::new(self.rules))
    }
}

fn unread(path: &Path, error: &anyhow::Error) -> Warning {
    // Nothing is lost with a program that was named beside its core.
    let code = match Input::kind_of(path) {
        Some(Kind::Program) => WarningCode::ProgramSkipped,
        _ => WarningCode::UnreadableInput,
    };
    Warning::new(code, &input::name_of(path), format!("{error:#}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::FactName;
    use crate::rules::{self, TextOr};
    use crate::symbols::SearchPaths;

    #[test]
    fn the_facts_in_the_code_are_those_of_the_tables() {
        assert_eq!(Vec::from_iter(rules::load(&[]).unwrap().facts.keys()), FactName::NAMES);
    }

    #[test]
    fn the_facts_of_each_example_have_only_the_values_of_their_tables() {
        let rules = rules::load(&[]).unwrap();
        let analyser =
            Analyser::new(&rules, Binaries::new(SearchPaths::default()), Shown::default());
        let examples = rules.rules.iter().flat_map(|rule| &rule.prose().examples.matching);
        let mut checked = 0;
        for part in examples.flat_map(|example| example.iter()) {
            let TextOr::Text(text) = part else { continue };
            let evidence = analyser.conclude(analyser.read_text("log", text.as_bytes())).evidence;
            let of_processes = evidence.processes.iter().flat_map(|process| &process.facts);
            for fact in of_processes.chain(&evidence.facts) {
                let table = &rules.facts[fact.name.as_str()];
                assert!(fact.values.keys().all(|key| table.values.contains(key)), "{fact:?}");
                checked += 1;
            }
        }
        assert!(checked > 0);
    }
}
