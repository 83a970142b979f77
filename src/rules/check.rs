//! Finds the mistakes in a rule that its TOML alone does not show.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::condition::{Condition, GAP, TOP};
use super::format::{Kind, Rule};
use super::list::TextOr;
use super::set::RuleSet;
use super::template;
use crate::evidence::{Numbering, Signal};

/// What every rule's texts may name, beside its own captures.
const ALWAYS_KNOWN: [&str; 11] = [
    "function", "place", "module", "program", "signal", "code", "address", "rank", "host", "pid",
    "cpu",
];

/// The first mistake in each of these rules.
pub fn check_all(set: &RuleSet, rules: &[&Rule]) -> Vec<anyhow::Error> {
    let explained = |rule: &Rule| {
        let known =
            |name: &&String| *name == "*" || set.cause(name).is_some() || set.rule(name).is_some();
        match rule.explains.iter().find(|name| !known(name)) {
            Some(name) => {
                Err(anyhow::anyhow!("it explains `{name}`, which is no cause and no rule"))
                    .with_context(|| place(rule))
            }
            None => Ok(()),
        }
    };
    rules
        .par_iter()
        .filter_map(|rule| check_rule(set, rule).and_then(|()| explained(rule)).err())
        .collect()
}

/// What a rule `explains` is not checked here, as that rule may have been switched off.
pub fn check_rule(set: &RuleSet, rule: &Rule) -> Result<()> {
    check(set, rule).with_context(|| place(rule))
}

fn place(rule: &Rule) -> String {
    format!("{}:{}: rule `{}`", rule.origin.file, rule.origin.line, rule.id)
}

fn check(set: &RuleSet, rule: &Rule) -> Result<()> {
    ensure!(!rule.id.is_empty() && !rule.id.contains(char::is_whitespace), "an id is one word");
    match &rule.cause {
        Some(name) => ensure!(
            set.cause(name).is_some(),
            "`{name}` is no cause; `hpcdiag rules list` shows them, and a [[cause]] table adds one"
        ),
        None => ensure!(
            rule.kind > Kind::Suspect,
            "a rule of kind `{}` needs a `cause`",
            rule.kind.name()
        ),
    }
    ensure!(rule.kind >= Kind::Note || !rule.advice.is_empty(), "it gives no `advice`");
    ensure!(
        !rule.examples.matching.is_empty() && !rule.examples.no_match.is_empty(),
        "it needs one of `examples.match` and one of `examples.no_match`"
    );
    rule.signal.iter().try_for_each(|name| check_signal(name.as_str()))?;
    let mut names: BTreeSet<String> = ALWAYS_KNOWN.map(String::from).into();
    for (part, has_line) in rule.when.parts() {
        check_lines(set, part, has_line, &mut names)?;
        check_stack(set, part, &mut names)?;
        check_fact(set, part, &mut names)?;
        part.signal.iter().try_for_each(|name| check_signal(name))?;
        let combines = [&part.all, &part.any, &part.unless].iter().any(|list| !list.is_empty());
        ensure!(
            combines
                || part.places_a_line()
                || !part.line.is_empty()
                || part.asks_of_a_process()
                || part.fact.is_some(),
            "a condition asks for nothing"
        );
    }
    for text in rule.explanation.iter().chain(rule.advice.iter()).chain([&rule.title]) {
        if let Some(name) = template::names(text).find(|name| !names.contains(*name)) {
            bail!("nothing captures `{{{name}}}`");
        }
    }
    Ok(())
}

fn check_signal(name: &str) -> Result<()> {
    let is_named = |numbering| {
        Signal::parse(name, numbering).is_some_and(|signal| signal.name.as_str() == name)
    };
    ensure!(
        name.contains('*') || is_named(Numbering::Linux) || is_named(Numbering::Bsd),
        "`{name}` is no signal's name"
    );
    Ok(())
}

fn check_lines(
    set: &RuleSet,
    part: &Condition,
    has_line: bool,
    names: &mut BTreeSet<String>,
) -> Result<()> {
    for (pattern, is_searched) in part.line_patterns(has_line) {
        let captured = set.patterns.check_line(pattern, is_searched);
        names.extend(captured.with_context(|| format!("pattern '{pattern}'"))?);
    }
    let is_counted = part.count.is_some() || !part.distinct.is_empty();
    ensure!(
        !is_counted || (!part.line.is_empty() && !has_line),
        "`count` and `distinct` need a `line` of their own"
    );
    ensure!(
        !part.places_a_line() || has_line || !part.line.is_empty(),
        "`after`, `before` and `near_end` need a `line`"
    );
    ensure!(
        part.within.is_none() || !part.after.is_empty() || !part.before.is_empty(),
        "`within` needs `after` or `before`"
    );
    if let Some(name) = part.distinct.keys().find(|name| !names.contains(*name)) {
        bail!("`distinct` counts `{name}`, which nothing captures");
    }
    if !part.line.is_empty() {
        names.insert("count".into());
    }
    Ok(())
}

fn check_stack(set: &RuleSet, part: &Condition, names: &mut BTreeSet<String>) -> Result<()> {
    for (at, item) in part.stack.iter().enumerate() {
        if let TextOr::Text(mark) = item {
            ensure!(
                mark == GAP || (mark == TOP && at == 0),
                "a stack holds tables, \"{GAP}\" and a leading \"{TOP}\", not \"{mark}\""
            );
        }
    }
    for frame in part.frame_patterns() {
        if let Some(name) =
            frame.class.iter().chain(frame.not.iter()).find(|name| set.classes.named(name) == 0)
        {
            bail!("`{name}` is no class of frames");
        }
        names
            .extend(frame.capture.iter().flat_map(|name| [name.clone(), format!("{name}_module")]));
    }
    Ok(())
}

fn check_fact(set: &RuleSet, part: &Condition, names: &mut BTreeSet<String>) -> Result<()> {
    let Some(name) = &part.fact else {
        ensure!(part.values.is_empty(), "`where` needs a `fact`");
        return Ok(());
    };
    let fact = set.facts.get(name).with_context(|| format!("`{name}` is no fact"))?;
    names.extend(fact.values.iter().cloned());
    for (value, pattern) in &part.values {
        ensure!(fact.values.contains(value), "the fact `{name}` has no value `{value}`");
        names.extend(
            set.patterns.check_value(pattern).with_context(|| format!("pattern '{pattern}'"))?,
        );
    }
    Ok(())
}
