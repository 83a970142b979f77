//! Decides whether what was found makes the command fail.

use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::evidence::{Confidence, Diagnosis};
use crate::rules::RuleSet;

#[derive(clap::Args)]
#[command(next_help_heading = "Exit status")]
pub struct Gate {
    /// Exit with 1 on `any` failure, a `new` one (see triage --baseline), `never`, or on these causes
    #[arg(long, value_name = "WHEN", value_delimiter = ',')]
    fail_on: Vec<String>,
    /// Count only failures that are at least this sure: possible, likely or certain
    #[arg(long, value_name = "LEVEL", default_value = "possible", value_parser = confidence)]
    min_confidence: Confidence,
}

fn confidence(name: &str) -> Result<Confidence, &'static str> {
    let levels = [Confidence::Possible, Confidence::Likely, Confidence::Certain];
    levels
        .into_iter()
        .find(|level| level.name() == name)
        .ok_or("the levels are possible, likely and certain")
}

impl Gate {
    /// A misspelt cause would let every failure through.
    pub fn check(&self, rules: &RuleSet) -> Result<()> {
        let is_known = |name: &&String| {
            ["any", "new", "never"].contains(&name.as_str()) || rules.cause(name).is_some()
        };
        if let Some(name) = self.fail_on.iter().find(|name| !is_known(name)) {
            bail!(
                "--fail-on: `{name}` is not any, new, never or a cause; `hpcdiag rules list` shows the causes"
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
}

pub fn status(tripped: bool) -> ExitCode {
    ExitCode::from(u8::from(tripped))
}
