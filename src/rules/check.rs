//! Finds the mistakes in a rule that its TOML alone does not show.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::condition::{Condition, GAP, TOP};
use super::format::Rule;
use super::list::TextOr;
use super::patterns::whole;
use super::set::RuleSet;
use super::template;
use super::wording::Tone;
use crate::evidence::{Numbering, Signal};

/// What every rule's texts may name, beside its own captures.
const ALWAYS_KNOWN: [&str; 14] = [
    "function", "place", "module", "program", "signal", "code", "address", "rank", "host", "pid",
    "cpu", "message", "speaker", "status",
];
/// The settings that the program itself knows: what it was given.
const GIVEN: [&str; 4] = ["core", "stack", "live", "exe"];

/// The first mistake in each of these rules.
pub fn check_all(set: &RuleSet, rules: &[&Rule]) -> Vec<anyhow::Error> {
    let explained = |rule: &Rule| {
        let known =
            |name: &&String| *name == "*" || set.cause(name).is_some() || set.rule(name).is_some();
        let mut names = rule.explains.iter().chain(rule.refines.iter()).chain(rule.leads_to.iter());
        let parts = rule.when.parts();
        let mut findings = parts.iter().flat_map(|(part, _)| part.finding.iter());
        let is_a_kind = |name: &String| set.rules.iter().any(|other| other.kind.name() == *name);
        match names.find(|name| !known(name)).or(findings.find(|it| !known(it) && !is_a_kind(it))) {
            Some(name) => Err(anyhow::anyhow!("it names `{name}`, which is no cause and no rule"))
                .with_context(|| place(rule)),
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
            rule.kind.is_aftermath() || !rule.kind.is_trouble(),
            "a rule of kind `{}` needs a `cause`",
            rule.kind.name()
        ),
    }
    ensure!(!rule.kind.is_trouble() || !rule.prose().advice.is_empty(), "it gives no `advice`");
    ensure!(
        !rule.prose().examples.matching.is_empty() && !rule.prose().examples.no_match.is_empty(),
        "it needs one of `examples.match` and one of `examples.no_match`"
    );
    rule.signal.iter().try_for_each(|name| check_signal(name.as_str()))?;
    let mut names = check_condition(set, &rule.when)?;
    names.extend(ALWAYS_KNOWN.map(String::from));
    for text in rule.prose().texts() {
        if let Some(name) = template::names(text).find(|name| !names.contains(*name)) {
            bail!("nothing captures `{{{name}}}`");
        }
        let is_known = |name: &&str| {
            names.contains(*name)
                || GIVEN.contains(name)
                || set.facts.contains_key(*name)
                || set.settings.list.iter().any(|setting| setting.name == *name)
        };
        if let Some(name) = template::conditions(text).find(|name| !is_known(name)) {
            bail!("`{name}` is no capture, fact or setting");
        }
    }
    Ok(())
}

/// The first mistake in each statement, wording and setting whose `file:line` is asked for.
pub fn check_tables(set: &RuleSet, is_asked: impl Fn(&str) -> bool) -> Vec<anyhow::Error> {
    let pattern = |source: &String, is_searched| {
        let checked = set.patterns.lines.check(source, is_searched);
        checked.map(drop).with_context(|| format!("pattern '{source}'"))
    };
    let statements = set.statements.iter().filter(|it| is_asked(&it.origin)).map(|statement| {
        let checked = check_condition(set, &statement.when).and_then(|_| {
            let name = &statement.fact;
            set.facts.get(name).map(drop).with_context(|| format!("`{name}` is no fact"))
        });
        checked.with_context(|| statement.origin.clone())
    });
    let wordings = set.wordings.list.iter().filter(|it| is_asked(&it.origin)).map(|wording| {
        let is_searched = matches!(wording.tone, Tone::Alarm(_));
        let mut sources = wording.line.iter().chain(&wording.until);
        sources.try_for_each(|it| pattern(it, is_searched)).with_context(|| wording.origin.clone())
    });
    let settings = set.settings.list.iter().filter(|it| is_asked(&it.origin)).map(|setting| {
        let mut sources = setting.line.iter().chain(setting.file.iter());
        sources.try_for_each(|it| pattern(it, false)).with_context(|| setting.origin.clone())
    });
    statements.chain(wordings).chain(settings).filter_map(Result::err).collect()
}

/// Gives the names that the condition captures.
fn check_condition(set: &RuleSet, when: &Condition) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for (part, has_line) in when.parts() {
        check_lines(set, part, has_line, &mut names)?;
        check_stack(set, part, &mut names)?;
        check_fact(set, part, &mut names)?;
        part.signal.iter().try_for_each(|name| check_signal(name))?;
        let combines = [&part.all, &part.any, &part.unless].iter().any(|list| !list.is_empty());
        ensure!(
            combines
                || part.places_a_line()
                || part.picks_a_line()
                || part.asks_of_a_process()
                || part.fact.is_some()
                || !(part.finding.is_empty() && part.compare.is_empty()),
            "a condition asks for nothing"
        );
    }
    let mut compared = when.parts().into_iter().flat_map(|(part, _)| part.compare.iter());
    if let Some(name) = compared.find_map(|it| it.names().find(|name| !names.contains(*name))) {
        bail!("`compare` names `{name}`, which nothing captures");
    }
    Ok(names)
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
        let captured = set.patterns.lines.check(pattern, is_searched);
        names.extend(captured.with_context(|| format!("pattern '{pattern}'"))?);
    }
    for pattern in part.message.iter() {
        let captured = set.patterns.messages.check(pattern, false);
        names.extend(captured.with_context(|| format!("pattern '{pattern}'"))?);
    }
    if part.asks_of_a_block() {
        names.insert("routine".into());
    }
    let is_counted = part.count.is_some() || !part.distinct.is_empty();
    ensure!(
        !is_counted || (!part.line.is_empty() && !has_line),
        "`count` and `distinct` need a `line` of their own"
    );
    ensure!(
        !part.places_a_line() || has_line || part.picks_a_line(),
        "`after`, `before`, `near_end` and `last` need a `line`"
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
        names.extend(
            frame
                .capture
                .iter()
                .flat_map(|name| ["", "_module", "_place"].map(|end| format!("{name}{end}"))),
        );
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
            set.patterns
                .refinements
                .check(&whole(pattern), false)
                .with_context(|| format!("pattern '{pattern}'"))?,
        );
    }
    Ok(())
}
