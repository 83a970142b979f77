//! Decides whether what was found makes the command fail.

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::evidence::{Confidence, Diagnosis, Outcome, Report, Warning, WarningCode};
use crate::input;
use crate::rules::RuleSet;

pub const EXIT_ERROR: u8 = 2;
/// What `--fail-on` takes besides causes.
const WORDS: [&str; 6] = ["any", "new", "never", "unreadable", "unclear", "no-jobs"];

#[derive(clap::Args)]
#[command(next_help_heading = "Exit status")]
pub struct Gate {
    /// Exit with 1 on a `new` failure (see triage --baseline), an `unreadable` input, `any` of the two, an `unclear` end, `no-jobs`, these causes, or `never`
    #[arg(long, value_name = "WHEN", value_delimiter = ',')]
    fail_on: Vec<String>,
    /// Count only failures that are at least this sure: possible, likely or certain
    #[arg(long, value_name = "LEVEL", default_value = "possible", value_parser = confidence)]
    min_confidence: Confidence,
}

fn confidence(name: &str) -> Result<Confidence, &'static str> {
    Confidence::named(name).ok_or("the levels are possible, likely and certain")
}

impl Gate {
    /// A misspelt cause would let every failure through.
    pub fn check(&self, rules: &RuleSet) -> Result<()> {
        let is_known =
            |name: &&String| WORDS.contains(&name.as_str()) || rules.cause(name).is_some();
        if let Some(name) = self.fail_on.iter().find(|name| !is_known(name)) {
            bail!(
                "--fail-on: `{name}` is not {} or a cause; `hpcdiag rules list` shows the causes",
                WORDS.join(", ")
            );
        }
        Ok(())
    }

    /// `default` stands in for `--fail-on`. Without a baseline, every failure is new.
    pub fn trips(&self, failure: &Diagnosis, is_new: bool, default: &str) -> bool {
        let asks = |word: &str| {
            word == "any" || (word == "new" && is_new) || failure.cause.as_deref() == Some(word)
        };
        let is_asked = if self.fail_on.is_empty() {
            asks(default)
        } else {
            self.fail_on.iter().any(|word| asks(word))
        };
        is_asked && failure.confidence >= self.min_confidence
    }

    /// Whether it trips on what a report without a failure leaves open.
    pub fn trips_on_doubt(&self, report: &Report) -> bool {
        (report.outcome == Some(Outcome::Unclear) && self.asks("unclear"))
            || self.trips_on_warnings(&report.evidence.warnings)
    }

    pub fn trips_on_warnings(&self, warnings: &[Warning]) -> bool {
        warnings.iter().any(|warning| match warning.code {
            WarningCode::NoJobs => self.asks("no-jobs"),
            _ => {
                warning.is_of_a_loss()
                    && ["unreadable", "unclear", "any"].iter().any(|word| self.asks(word))
            }
        })
    }

    fn asks(&self, word: &str) -> bool {
        self.fail_on.iter().any(|asked| asked == word)
    }
}

pub fn status(tripped: bool) -> ExitCode {
    ExitCode::from(u8::from(tripped))
}

/// A path that the user named and that could not be read is an error, whatever the others showed.
pub fn unless_unread(status: ExitCode, named: &[PathBuf], warnings: &[Warning]) -> ExitCode {
    let unread = warnings.iter().filter(|warning| warning.code == WarningCode::UnreadableInput);
    let unread: HashSet<&String> = unread.flat_map(|warning| &warning.source).collect();
    let is_unread = named.iter().any(|path| unread.contains(&input::name_of(path)));
    if is_unread { ExitCode::from(EXIT_ERROR) } else { status }
}
