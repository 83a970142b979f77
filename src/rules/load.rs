//! Reads the built-in rule files and a site's, and lays the later over the earlier.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rayon::prelude::*;

use super::check::{check_rule, check_tables};
use super::classes::Classes;
use super::condition::Condition;
use super::format::{Cause, FORMAT, FactKind, Mention, Origin, Rule, RuleFile};
use super::launcher::Launchers;
use super::patterns::Patterns;
use super::set::RuleSet;
use super::settings::Settings;
use super::shorthands::Shorthands;
use super::template;
use super::wording::Wordings;
use crate::input::open_regular;

const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/rule_files.rs"));
const TABLES: [&str; 12] = [
    "rule",
    "class",
    "resource",
    "cause",
    "fact",
    "launcher",
    "phrases",
    "patterns",
    "texts",
    "statement",
    "wording",
    "setting",
];
const LARGEST_FILE: u64 = 4 << 20;

/// Each of `site` is a rule file or a folder of them. Site rules are checked in full here; the
/// built-in ones are by the tests, so that a run compiles only the patterns that it needs.
pub fn load(site: &[PathBuf]) -> Result<RuleSet> {
    let built_in = BUILT_IN.par_iter().map(|(name, text)| parse(name, text, true));
    let mut layers = vec![built_in.collect::<Result<Vec<_>>>()?];
    for path in site {
        let files =
            rule_files(path).with_context(|| format!("cannot read rules in {}", path.display()))?;
        layers.push(files.iter().map(|file| read(file)).collect::<Result<_>>()?);
    }
    check_mentions(&layers)?;
    let set = merge(layers)?;
    set.rules
        .par_iter()
        .filter(|rule| !rule.origin.built_in)
        .map(|rule| check_rule(&set, rule))
        .collect::<Vec<_>>()
        .into_iter()
        .collect::<Result<()>>()?;
    match check_tables(&set, |origin| !is_built_in(origin)).into_iter().next() {
        Some(error) => Err(error),
        None => Ok(set),
    }
}

/// Whether this `file:line` is in a file that is built into the program.
pub fn is_built_in(origin: &str) -> bool {
    BUILT_IN.iter().any(|(name, _)| origin.strip_prefix(name).is_some_and(|it| it.starts_with(':')))
}

pub fn rule_files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.metadata()?.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    let visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    for entry in walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(visible) {
        files.push(entry?.into_path());
    }
    files.retain(|file| {
        file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
    });
    Ok(files)
}

fn read(path: &Path) -> Result<RuleFile> {
    let name = path.to_string_lossy();
    let mut bytes = Vec::new();
    let read =
        open_regular(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
    let length = read.with_context(|| format!("cannot read {name}"))?;
    ensure!(
        length as u64 <= LARGEST_FILE,
        "{name}: a rule file may hold {} MiB; split it",
        LARGEST_FILE >> 20
    );
    let text = std::str::from_utf8(&bytes).map_err(|error| {
        anyhow!(
            "{name}:{}: not UTF-8, which TOML requires; save it as that",
            line_at(&bytes, error.valid_up_to())
        )
    })?;
    parse(&name, text, false)
}

fn parse(name: &str, text: &str, built_in: bool) -> Result<RuleFile> {
    let mut file: RuleFile = toml::from_str(text).map_err(|error| {
        let line = line_at(text.as_bytes(), error.span().map_or(0, |span| span.start));
        anyhow!("{name}:{line}: {}", error.message())
    })?;
    let format = *file.format.get_ref();
    if format != FORMAT {
        let line = line_at(text.as_bytes(), file.format.span().start);
        bail!("{name}:{line}: this hpcdiag reads rule format {FORMAT}, not {format}");
    }
    let place = |start: usize| format!("{name}:{}", line_at(text.as_bytes(), start));
    for id in &file.disable {
        file.mentions.push((Mention::Rule(id.get_ref().clone()), place(id.span().start)));
    }
    for class in &file.class {
        let wholes = class.get_ref().part_of.iter().cloned();
        file.mentions
            .extend(wholes.map(|whole| (Mention::Class(whole), place(class.span().start))));
    }
    for resource in &file.resource {
        let classes = resource.get_ref().class_names().cloned();
        file.mentions.extend(classes.map(|it| (Mention::Class(it), place(resource.span().start))));
    }
    for statement in &mut file.statement {
        statement.get_mut().origin = place(statement.span().start);
    }
    for wording in &mut file.wording {
        wording.get_mut().origin = place(wording.span().start);
    }
    for setting in &mut file.setting {
        setting.get_mut().origin = place(setting.span().start);
    }
    for rule in &mut file.rule {
        let start = rule.span().start;
        let line = line_at(text.as_bytes(), start);
        let text = table_at(text, start).into();
        rule.get_mut().origin = Origin { file: name.into(), line, built_in, text };
    }
    Ok(file)
}

fn line_at(text: &[u8], offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', text.get(..offset).unwrap_or(text)).count()
}

/// The text of the `[[rule]]` table that starts there, less the comments that lead to the next.
fn table_at(text: &str, start: usize) -> &str {
    let rest = text.get(start..).unwrap_or_default();
    let opens_another = |line: &str| {
        let name = line.trim_start_matches('[').split_once(']').map(|(name, _)| name);
        line.starts_with('[') && name.is_some_and(|name| TABLES.contains(&name))
    };
    let (mut at, mut end) = (0, 0);
    for line in rest.split_inclusive('\n') {
        if at > 0 && opens_another(line) {
            break;
        }
        at += line.len();
        if !line.trim().is_empty() && !line.starts_with('#') {
            end = at;
        }
    }
    rest.get(..end).unwrap_or(rest).trim_end()
}

fn check_mentions(layers: &[Vec<RuleFile>]) -> Result<()> {
    let files = || layers.iter().flatten();
    for (mention, place) in files().flat_map(|file| &file.mentions) {
        match mention {
            Mention::Rule(id) => ensure!(
                files().flat_map(|file| &file.rule).any(|rule| rule.get_ref().id == *id),
                "{place}: no rule has the id `{id}`"
            ),
            Mention::Class(name) => ensure!(
                files().flat_map(|file| &file.class).any(|class| class.get_ref().name == *name),
                "{place}: `{name}` is no class of frames"
            ),
        }
    }
    Ok(())
}

/// An id may be used again in a later layer, which is how a site replaces a rule.
fn merge(layers: Vec<Vec<RuleFile>>) -> Result<RuleSet> {
    let mut rules = BTreeMap::<String, Rule>::new();
    let mut causes = Vec::<Cause>::new();
    let mut facts = BTreeMap::<String, FactKind>::new();
    let mut shorthands = Shorthands::default();
    let mut texts = BTreeMap::new();
    let (mut statements, mut wordings, mut settings) = (Vec::new(), Vec::new(), Vec::new());
    let mut classes = Vec::new();
    let mut resources = BTreeMap::new();
    let mut launchers = Launchers::default();
    for (depth, mut layer) in layers.into_iter().enumerate() {
        launchers.lay_over(layer.iter_mut().flat_map(|file| file.launcher.drain(..)).collect());
        let mut added = BTreeMap::<String, Rule>::new();
        let mut disabled = Vec::new();
        // Where two tables fit a line, the later layer's is taken.
        let (old_statements, old_wordings) = (statements.len(), wordings.len());
        for file in layer {
            for rule in file.rule.into_iter().map(toml::Spanned::into_inner) {
                if let Some(Rule { origin: first, .. }) = added.get(&rule.id) {
                    let Origin { file, line, .. } = &rule.origin;
                    bail!(
                        "{file}:{line}: the id `{}` is already used at {}:{}",
                        rule.id,
                        first.file,
                        first.line
                    );
                }
                added.insert(rule.id.clone(), rule);
            }
            shorthands.has_additions |= depth > 0 && file.phrases.len() + file.patterns.len() > 0;
            for (name, texts) in file.phrases {
                shorthands.phrases.entry(name).or_default().extend(texts.0);
            }
            for (name, regexes) in file.patterns {
                shorthands.patterns.entry(name).or_default().extend(regexes.0);
            }
            texts.extend(file.texts);
            statements.extend(file.statement.into_iter().map(toml::Spanned::into_inner));
            wordings.extend(file.wording.into_iter().map(toml::Spanned::into_inner));
            settings.extend(file.setting.into_iter().map(toml::Spanned::into_inner));
            causes.retain(|old| file.cause.iter().all(|new| new.name != old.name));
            causes.extend(file.cause);
            facts.extend(file.fact.into_iter().map(|fact| (fact.name.clone(), fact)));
            classes.extend(file.class.into_iter().map(toml::Spanned::into_inner));
            let tables = file.resource.into_iter().map(toml::Spanned::into_inner);
            resources.extend(tables.map(|resource| (resource.name.clone(), resource)));
            disabled.extend(file.disable.into_iter().map(toml::Spanned::into_inner));
        }
        statements.rotate_left(old_statements);
        wordings.rotate_left(old_wordings);
        rules.extend(added);
        rules.retain(|id, _| !disabled.contains(id));
    }
    let mut rules: Vec<Rule> = rules.into_values().collect();
    for Rule { title, explanation, advice, .. } in &mut rules {
        let all = explanation.0.iter_mut().chain(&mut advice.0).chain([title]);
        all.for_each(|text| template::insert_texts(text, &texts));
    }
    let shorthands = Arc::new(shorthands);
    let conditions =
        rules.iter().map(|rule| &rule.when).chain(statements.iter().map(|it| &it.when));
    let classes = Classes::new(classes)?;
    Ok(RuleSet {
        wordings: Wordings::new(wordings, &shorthands),
        settings: Settings::new(settings, &shorthands),
        patterns: Patterns::new(conditions.flat_map(Condition::parts), shorthands),
        resources: resources.into_values().map(|it| it.resolve(&classes)).collect(),
        classes,
        rules,
        causes,
        facts,
        statements,
        launchers,
    })
}
