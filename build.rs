//! Lists the files under `rules/`, so that a new one is built in without a change to the code. It also
//! parses them and derives the literals of their patterns, which would otherwise take most of a short run.

#[path = "src/rules/literals.rs"]
mod literals;
#[path = "src/rules/places.rs"]
mod places;
#[path = "src/rules/shorthands.rs"]
#[allow(dead_code, reason = "only a site's rules need the rest")]
mod shorthands;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use toml::{Table, Value};

/// The keys whose patterns are tried only on a text that holds one of their literals.
const PATTERN_KEYS: [&str; 5] = ["line", "message", "after", "before", "until"];

/// The keys of a rule that are read from its text when they are needed.
const PROSE_KEYS: [&str; 4] = ["title", "explanation", "advice", "examples"];

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=rules");
    let names = rule_files()?;
    let entry = |name: &String| {
        let text = fs::read_to_string(name).with_context(|| format!("cannot read {name}"))?;
        Ok(format!("({name:?}, {text:?}, {:?}),", as_json(&text).unwrap_or_default()))
    };
    let list: String = names.iter().map(entry).collect::<Result<_>>()?;
    let folder = env::var_os("OUT_DIR").map(PathBuf::from).unwrap_or_default();
    fs::write(folder.join("rule_files.rs"), format!("&[{list}]"))?;

    // A mistake in a file is left for the program to report, with its line.
    let read = |name: &String| fs::read_to_string(name).ok()?.parse::<Table>().ok();
    let files: Vec<Value> = names.iter().filter_map(read).map(Value::Table).collect();
    let shorthands = shorthands::Shorthands {
        phrases: named(&files, "phrases"),
        patterns: named(&files, "patterns"),
        extended: Default::default(),
    };
    let derive = |source: String| {
        let found = literals::of(&shorthands.expand(&source).ok()?).ok()?;
        Some((source, found))
    };
    let derived: BTreeMap<_, _> = files.iter().flat_map(patterns_in).filter_map(derive).collect();
    // One text for each pattern, since a list of texts would have to be relocated at each start.
    let entry = |(source, needs): (&String, &Vec<Vec<String>>)| {
        format!("({source:?}, {:?}),", literals::packed(needs))
    };
    let list: String = derived.iter().map(entry).collect();
    Ok(fs::write(folder.join("literals.rs"), format!("&[{list}]"))?)
}

fn as_json(text: &str) -> Result<String> {
    let mut file: Table = text.parse()?;
    let rules = file.get_mut("rule").and_then(Value::as_array_mut).into_iter().flatten();
    for rule in rules.filter_map(Value::as_table_mut) {
        rule.retain(|key, _| !PROSE_KEYS.contains(&key));
    }
    Ok(serde_json::to_string(&(file, places::Places::of(text)?))?)
}

fn rule_files() -> Result<Vec<String>> {
    let (mut names, mut folders) = (Vec::new(), vec![PathBuf::from("rules")]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            match entry?.path() {
                path if path.is_dir() => folders.push(path),
                path => names.push(path.to_string_lossy().into_owned()),
            }
        }
    }
    names.retain(|name| name.ends_with(".toml"));
    names.sort();
    Ok(names)
}

/// A text, or those of a list.
fn texts(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).map(String::from).collect()
}

fn named(files: &[Value], table: &str) -> BTreeMap<String, Vec<String>> {
    let mut named = BTreeMap::<String, Vec<String>>::new();
    for (name, value) in files.iter().filter_map(|file| file.get(table)?.as_table()).flatten() {
        named.entry(name.clone()).or_default().extend(texts(value));
    }
    named
}

fn patterns_in(value: &Value) -> Vec<String> {
    let under = |(key, value): (&String, &Value)| {
        if PATTERN_KEYS.contains(&key.as_str()) { texts(value) } else { patterns_in(value) }
    };
    match value {
        Value::Table(table) => table.iter().flat_map(under).collect(),
        Value::Array(items) => items.iter().flat_map(patterns_in).collect(),
        _ => Vec::new(),
    }
}
