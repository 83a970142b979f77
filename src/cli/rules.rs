//! `hpcdiag rules`: list, show and test the rules in force.

use std::io::stdout;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::ColorChoice;
use rayon::prelude::*;

use super::gate;
use super::options::{Site, start_workers};
use super::output::{look, print};
use crate::job::{Analyser, examples};
use crate::report::{catalogue, printable, write_json};
use crate::rules::{Rule, RuleSet, check_all};
use crate::symbols::{Binaries, SearchPaths};

const EXAMPLES: &str = "\
Examples:
  hpcdiag rules list | grep -i slurm
  hpcdiag rules show pbs-walltime > site-rules/walltime.toml
  hpcdiag rules test site-rules";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    site: Site,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List each rule's id, cause and title
    #[command(after_help = "Example:\n  hpcdiag rules list --format json --rules site-rules")]
    List {
        #[arg(long, value_enum, default_value = "text")]
        format: ListFormat,
    },
    /// Print one rule as a rule file, ready to change
    #[command(after_help = "Example:\n  hpcdiag rules show pbs-walltime")]
    Show { id: String },
    /// Run the examples of the rules in DIR, or of all rules
    #[command(after_help = "Example:\n  hpcdiag rules test site-rules")]
    Test {
        #[arg(value_name = "DIR")]
        folder: Option<PathBuf>,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ListFormat {
    Text,
    Json,
    Markdown,
}

pub fn run(Arguments { action, mut site }: Arguments) -> Result<ExitCode> {
    start_workers(None)?;
    if let Action::Test { folder: Some(folder) } = &action {
        site.folders.push(folder.clone());
    }
    let set = site.load()?;
    let text = match action {
        Action::Test { folder } => return test(&set, folder),
        Action::Show { id } => show(&set, &id)?,
        Action::List { format: ListFormat::Text } => {
            catalogue::as_text(&set, look(&stdout(), ColorChoice::Never, false))
        }
        Action::List { format: ListFormat::Markdown } => catalogue::as_markdown(&set),
        Action::List { format: ListFormat::Json } => {
            return print(&mut stdout(), |out| Ok(write_json(&catalogue::as_json(&set), out)?))
                .map(|()| ExitCode::SUCCESS);
        }
    };
    print_lines(text.lines())?;
    Ok(ExitCode::SUCCESS)
}

fn show(set: &RuleSet, id: &str) -> Result<String> {
    let rule = set.rule(id).with_context(|| {
        let alike: Vec<&str> = set
            .rules
            .iter()
            .map(|rule| rule.id.as_str())
            .filter(|other| other.contains(id))
            .take(5)
            .collect();
        let hint = if alike.is_empty() {
            "`hpcdiag rules list` shows them all".into()
        } else {
            format!("like it are {}", alike.join(", "))
        };
        format!("no rule has the id `{id}`; {hint}")
    })?;
    Ok(format!(
        "# From {}:{}\nformat = 1\n\n{}",
        rule.origin.file, rule.origin.line, rule.origin.text
    ))
}

fn test(set: &RuleSet, folder: Option<PathBuf>) -> Result<ExitCode> {
    let is_asked = |rule: &&Rule| {
        folder.as_ref().is_none_or(|folder| {
            !rule.origin.built_in && PathBuf::from(&rule.origin.file).starts_with(folder)
        })
    };
    let rules: Vec<&Rule> = set.rules.iter().filter(is_asked).collect();
    ensure!(!rules.is_empty(), "there is no rule in {}", folder.unwrap_or_default().display());
    let analyser = Analyser::new(set, Binaries::new(SearchPaths::default()), false);
    let faults_of = |rule: &&Rule| {
        let faults = examples::test(&analyser, rule).into_iter();
        faults
            .map(|fault| {
                format!("{}:{}: rule `{}`: {fault}", rule.origin.file, rule.origin.line, rule.id)
            })
            .collect::<Vec<_>>()
    };
    let mut faults: Vec<String> =
        check_all(set, &rules).iter().map(|error| format!("{error:#}")).collect();
    faults.par_extend(rules.par_iter().flat_map(faults_of));
    let examples: usize =
        rules.iter().map(|rule| rule.examples.matching.len() + rule.examples.no_match.len()).sum();
    let summary = format!("{} rules, {examples} examples, {} failed", rules.len(), faults.len());
    print_lines(faults.iter().chain([&summary]).map(String::as_str))?;
    Ok(gate::status(!faults.is_empty()))
}

fn print_lines<'a>(mut lines: impl Iterator<Item = &'a str>) -> Result<()> {
    print(&mut stdout(), |out| Ok(lines.try_for_each(|line| writeln!(out, "{}", printable(line)))?))
}
