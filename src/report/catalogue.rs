//! The rules in force, as a table, as JSON or as the Markdown of `docs/catalogue.md`.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use serde::Serialize;
use serde_json::{Value, json};

use super::document::Look;
use super::text::Page;
use crate::evidence::SCHEMA;
use crate::rules::{Rule, RuleSet};

/// The title with its optional parts left out.
fn plain_title(rule: &Rule) -> String {
    let mut title = rule.title.clone();
    while let Some((start, length)) =
        title.rfind("[[").and_then(|start| Some((start, title[start..].find("]]")? + 2)))
    {
        title.replace_range(start..start + length, "");
    }
    title
}

pub fn as_json(set: &RuleSet) -> impl Serialize {
    /// A struct keeps `schema` and `kind` first, where a JSON value would sort its keys.
    #[derive(Serialize)]
    struct Listing {
        schema: u32,
        kind: &'static str,
        rules: Vec<Value>,
    }
    let entry = |rule: &Rule| {
        json!({
            "id": rule.id, "cause": rule.cause, "title": plain_title(rule), "kind": rule.kind.name(),
            "confidence": rule.confidence, "file": rule.origin.file, "line": rule.origin.line,
        })
    };
    Listing { schema: SCHEMA, kind: "rules", rules: set.rules.iter().map(entry).collect() }
}

pub fn as_text(set: &RuleSet, look: Look) -> String {
    let mut page = Page::new(look);
    let row = |rule: &Rule| {
        vec![
            rule.id.clone(),
            rule.cause.clone().unwrap_or(format!("({})", rule.kind.name())),
            plain_title(rule),
        ]
    };
    page.table(set.rules.iter().map(row).collect());
    page.finish()
}

pub fn as_markdown(set: &RuleSet) -> String {
    let cell = |text: &str| text.replace('|', "\\|").replace('<', "&lt;").replace('\n', " ");
    let code = |names: &[String]| {
        names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
    };
    let mut page = String::from(
        "# Catalogue\n\nMade by `hpcdiag rules list --format markdown`. `hpcdiag rules show ID` prints a whole rule, and\n\
         [Writing rules](rules.md) explains the columns.\n",
    );
    let mut table = |heading: &str, columns: &[&str], rows: Vec<Vec<String>>| {
        let _ = write!(
            page,
            "\n{heading}\n\n| {} |\n|{}\n",
            columns.join(" | "),
            "---|".repeat(columns.len())
        );
        rows.iter().for_each(|row| page.extend(["| ", &row.join(" | "), " |\n"]));
    };
    let causes = set
        .causes
        .iter()
        .map(|cause| vec![format!("`{}`", cause.name), cell(&cause.about), code(&cause.explains)]);
    table("## Causes", &["cause", "meaning", "explains"], causes.collect());
    let facts = set
        .facts
        .values()
        .map(|fact| vec![format!("`{}`", fact.name), code(&fact.values), cell(&fact.about)]);
    table("## Facts", &["fact", "values", "meaning"], facts.collect());
    let classes =
        set.classes.list.iter().map(|class| {
            vec![format!("`{}`", class.name), code(&class.part_of), cell(&class.about)]
        });
    table("## Frame classes", &["class", "part of", "frames"], classes.collect());
    let settings =
        set.settings.list.iter().map(|it| vec![format!("`{}`", it.name), cell(&it.about)]);
    table("## Settings", &["setting", "meaning"], settings.collect());
    let wordings = set.wordings.list.iter().map(|it| vec![it.tone.name(), cell(&it.about)]);
    table("## Wordings", &["tone", "lines"], wordings.collect());
    let mut by_file = BTreeMap::<&str, Vec<Vec<String>>>::new();
    for rule in &set.rules {
        let row = vec![
            format!("`{}`", rule.id),
            rule.kind.name(),
            rule.cause.clone().unwrap_or_default(),
            cell(&plain_title(rule)),
        ];
        by_file.entry(&rule.origin.file).or_default().push(row);
    }
    for (file, rows) in by_file {
        table(&format!("## {}", cell(file)), &["rule", "kind", "cause", "title"], rows);
    }
    page
}
