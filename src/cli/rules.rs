//! `hpcdiag rules`: list, show and test the rules in force.

use std::io::stdout;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::ColorChoice;
use rayon::prelude::*;

use super::options::{Site, start_workers};
use super::output::{look, print};
use super::{gate, messages};
use crate::job::{Analyser, examples};
use crate::report::{catalogue, printable, write_json};
use crate::rules::{Rule, RuleSet, check_all, check_tables, is_built_in};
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
        /// Fail too where a pattern has no example, or a like rule wins; built-in rules always do
        #[arg(long)]
        strict: bool,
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
    if let Action::Test { folder: Some(folder), .. } = &action {
        site.folders.push(folder.clone());
    }
    let set = site.load()?;
    let text = match action {
        Action::Test { folder, strict } => return test(&set, folder, strict),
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
        rule.origin.file,
        rule.origin.line,
        rule.origin.text()
    ))
}

fn test(set: &RuleSet, folder: Option<PathBuf>, is_strict: bool) -> Result<ExitCode> {
    let is_asked = |origin: &str| {
        let file = origin.rsplit_once(':').map_or(origin, |(file, _)| file);
        folder
            .as_ref()
            .is_none_or(|folder| !is_built_in(origin) && Path::new(file).starts_with(folder))
    };
    let origin = |rule: &Rule| format!("{}:{}", rule.origin.file, rule.origin.line);
    let rules: Vec<&Rule> = set.rules.iter().filter(|rule| is_asked(&origin(rule))).collect();
    let statements: Vec<_> = set.statements.iter().filter(|it| is_asked(&it.origin)).collect();
    let wordings: Vec<_> = set.wordings.list.iter().filter(|it| is_asked(&it.origin)).collect();
    ensure!(
        !(rules.is_empty() && statements.is_empty() && wordings.is_empty()),
        "there is no rule in {}",
        folder.unwrap_or_default().display()
    );
    let analyser = Analyser::new(set, Binaries::new(SearchPaths::default()), Default::default());
    let of_rules = rules
        .par_iter()
        .map(|it| (format!("{}: rule `{}`", origin(it), it.id), examples::test(&analyser, it)));
    let of_statements = statements
        .par_iter()
        .map(|it| (it.origin.clone(), examples::test_statement(&analyser, it)));
    let of_wordings =
        wordings.par_iter().map(|it| (it.origin.clone(), examples::test_wording(&analyser, it)));

    let mistakes = check_all(set, &rules).into_iter().chain(check_tables(set, is_asked));
    let mut failed: Vec<String> = mistakes.map(|error| format!("{error:#}")).collect();
    let mut warnings = Vec::new();
    for (place, faults) in of_rules.chain(of_statements).chain(of_wordings).collect::<Vec<_>>() {
        failed.extend(faults.errors.iter().map(|fault| format!("{place}: {fault}")));
        match is_strict || is_built_in(&place) {
            true => failed.extend(faults.gaps.iter().map(|gap| format!("{place}: {gap}"))),
            false => {
                warnings.extend(faults.gaps.iter().map(|gap| format!("warning: {place}: {gap}")))
            }
        }
    }
    warnings.iter().for_each(|warning| messages::say(warning));
    let examples = rules
        .iter()
        .map(|rule| rule.prose().examples.matching.len() + rule.prose().examples.no_match.len());
    let examples = examples
        .chain(statements.iter().map(|it| it.examples.len()))
        .chain(wordings.iter().map(|it| it.examples.len()));
    let summary = format!(
        "{} rules, {} examples, {} failed",
        rules.len(),
        examples.sum::<usize>(),
        failed.len()
    );
    print_lines(failed.iter().chain([&summary]).map(String::as_str))?;
    Ok(gate::status(!failed.is_empty()))
}

fn print_lines<'a>(mut lines: impl Iterator<Item = &'a str>) -> Result<()> {
    print(&mut stdout(), |out| Ok(lines.try_for_each(|line| writeln!(out, "{}", printable(line)))?))
}
