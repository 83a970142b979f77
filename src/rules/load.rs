//! Reads the built-in rule files and a site's, and lays the later over the earlier.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rayon::prelude::*;

use super::check::{check_rule, check_tables};
use super::classes::Classes;
use super::condition::Condition;
use super::format::{Cause, FORMAT, FactKind, FileProse, Mention, Rule, RuleFile};
use super::launcher::Launchers;
use super::origin::{Origin, first_table};
use super::patterns::Patterns;
use super::places::{Place, Places};
use super::set::RuleSet;
use super::settings::Settings;
use super::shorthands::Shorthands;
use super::wording::Wordings;
use crate::input::open_regular;

/// Each file's name and text, and then JSON that `build.rs` makes of it: its tables without their
/// prose, and its [`Places`]. That reads many times faster than TOML.
const BUILT_IN: &[(&str, &str, &str)] = include!(concat!(env!("OUT_DIR"), "/rule_files.rs"));
const LARGEST_FILE: u64 = 4 << 20;

/// Each of `site` is a rule file or a folder of them. Site rules are checked in full here; the
/// built-in ones are by the tests, so that a run compiles only the patterns that it needs.
pub fn load(site: &[PathBuf]) -> Result<RuleSet> {
    let mut layers = Vec::new();
    for path in site {
        let files =
            rule_files(path).with_context(|| format!("cannot read rules in {}", path.display()))?;
        layers.push(files.iter().map(|file| read_file(file)).collect::<Result<_>>()?);
    }
    layers.insert(0, BUILT_IN.par_iter().map(built_in).collect::<Result<Vec<_>>>()?);
    check_mentions(&layers)?;
    let set = merge(layers)?;
    if site.is_empty() {
        return Ok(set);
    }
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
    BUILT_IN
        .iter()
        .any(|(name, ..)| origin.strip_prefix(name).is_some_and(|it| it.starts_with(':')))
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

pub fn read_file(path: &Path) -> Result<RuleFile> {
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
    parse(&name, text)
}

fn built_in(&(name, text, json): &(&'static str, &'static str, &str)) -> Result<RuleFile> {
    // Only its text can tell in which line a mistake is.
    let Ok((mut file, places)) = serde_json::from_str(json) else { return parse(name, text) };
    note_places(&mut file, &places, name, |Place(start, line)| Origin {
        file: name.into(),
        line,
        built_in: true,
        onward: text[start..].into(),
    });
    Ok(file)
}

fn parse(name: &str, text: &str) -> Result<RuleFile> {
    let mistake = |error: toml::de::Error| {
        let line = line_at(text.as_bytes(), error.span().map_or(0, |span| span.start));
        anyhow!("{name}:{line}: {}", error.message())
    };
    let mut file: RuleFile = toml::from_str(text).map_err(mistake)?;
    let prose: FileProse = toml::from_str(text).map_err(mistake)?;
    let places = Places::of(text).map_err(mistake)?;
    let (format, Place(_, line)) = (file.format, places.format);
    ensure!(
        format == FORMAT,
        "{name}:{line}: this hpcdiag reads rule format {FORMAT}, not {format}"
    );
    for (rule, prose) in file.rule.iter_mut().zip(prose.rule) {
        rule.prose = Box::new(prose).into();
    }
    let mut ends = places.rule.iter().skip(1).map(|Place(start, _)| *start);
    note_places(&mut file, &places, name, |Place(start, line)| {
        let rest = text.get(start..ends.next().unwrap_or(text.len())).unwrap_or_default();
        let onward = Cow::Owned(first_table(rest).into());
        Origin { file: name.to_string().into(), line, built_in: false, onward }
    });
    Ok(file)
}

fn note_places(
    file: &mut RuleFile,
    places: &Places,
    name: &str,
    mut origin: impl FnMut(Place) -> Origin,
) {
    let written = |Place(_, line): &Place| format!("{name}:{line}");
    for (id, place) in file.disable.iter().zip(&places.disable) {
        file.mentions.push((Mention::Rule(id.clone()), written(place)));
    }
    for (class, place) in file.class.iter().zip(&places.class) {
        let wholes = class.part_of.iter().cloned();
        file.mentions.extend(wholes.map(|whole| (Mention::Class(whole), written(place))));
    }
    for (resource, place) in file.resource.iter().zip(&places.resource) {
        let classes = resource.class_names().cloned();
        file.mentions.extend(classes.map(|it| (Mention::Class(it), written(place))));
    }
    let statements = file.statement.iter_mut().map(|it| &mut it.origin).zip(&places.statement);
    let wordings = file.wording.iter_mut().map(|it| &mut it.origin).zip(&places.wording);
    let settings = file.setting.iter_mut().map(|it| &mut it.origin).zip(&places.setting);
    for (origin, place) in statements.chain(wordings).chain(settings) {
        *origin = written(place);
    }
    for (rule, place) in file.rule.iter_mut().zip(&places.rule) {
        rule.origin = origin(*place);
    }
}

fn line_at(text: &[u8], offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', text.get(..offset).unwrap_or(text)).count()
}

fn check_mentions(layers: &[Vec<RuleFile>]) -> Result<()> {
    let files = || layers.iter().flatten();
    for (mention, place) in files().flat_map(|file| &file.mentions) {
        match mention {
            Mention::Rule(id) => ensure!(
                files().flat_map(|file| &file.rule).any(|rule| rule.id == *id),
                "{place}: no rule has the id `{id}`"
            ),
            Mention::Class(name) => ensure!(
                files().flat_map(|file| &file.class).any(|class| class.name == *name),
                "{place}: `{name}` is no class of frames"
            ),
        }
    }
    Ok(())
}

/// An id may be used again in a later layer, which is how a site replaces a rule.
fn merge(layers: Vec<Vec<RuleFile>>) -> Result<RuleSet> {
    let mut rules =
        Vec::<Rule>::with_capacity(layers.iter().flatten().map(|it| it.rule.len()).sum());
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
        let old_rules = rules.len();
        let mut disabled = Vec::new();
        // Where two tables fit a line, the later layer's is taken.
        let (old_statements, old_wordings) = (statements.len(), wordings.len());
        for file in layer {
            rules.extend(file.rule);
            let names = file.phrases.keys().chain(file.patterns.keys());
            shorthands.extended.extend(names.filter(|_| depth > 0).cloned());
            for (name, texts) in file.phrases {
                shorthands.phrases.entry(name).or_default().extend(texts.0);
            }
            for (name, regexes) in file.patterns {
                shorthands.patterns.entry(name).or_default().extend(regexes.0);
            }
            texts.extend(file.texts);
            statements.extend(file.statement);
            wordings.extend(file.wording);
            settings.extend(file.setting);
            for new in file.cause {
                let old = causes.extract_if(.., |old| old.name == new.name).next();
                causes.push(Cause { triage: new.triage.or(old.and_then(|it| it.triage)), ..new });
            }
            facts.extend(file.fact.into_iter().map(|fact| (fact.name.clone(), fact)));
            classes.extend(file.class);
            resources.extend(
                file.resource.into_iter().map(|resource| (resource.name.clone(), resource)),
            );
            disabled.extend(file.disable);
        }
        statements.rotate_left(old_statements);
        wordings.rotate_left(old_wordings);
        let added = ids(&rules[old_rules..])?;
        let replaced = rules[..old_rules].iter().map(|rule| added.contains_key(rule.id.as_str()));
        let mut replaced = Vec::from_iter(replaced).into_iter();
        rules.retain(|rule| !replaced.next().unwrap_or(false) && !disabled.contains(&rule.id));
    }
    rules.sort_by_cached_key(|rule| rule.id.clone());
    let texts = Arc::new(texts);
    for rule in &mut rules {
        rule.prose.get_mut().into_iter().for_each(|prose| prose.insert_texts(&texts));
        rule.shared_texts = texts.clone();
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

/// Within one layer, each is used once.
fn ids(rules: &[Rule]) -> Result<foldhash::HashMap<&str, &Origin>> {
    let mut ids = foldhash::HashMap::default();
    for Rule { id, origin, .. } in rules {
        if let Some(first) = ids.insert(id.as_str(), origin) {
            let Origin { file, line, .. } = origin;
            bail!("{file}:{line}: the id `{id}` is already used at {}:{}", first.file, first.line);
        }
    }
    Ok(ids)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_built_in_file_gives_what_its_text_gives() {
        let gist = |file: RuleFile| -> Vec<String> {
            let of = |it: &Rule| format!("{:?}", (&it.when, it.prose(), it.origin.text()));
            file.rule.iter().map(of).collect()
        };
        for file @ (name, text, _) in BUILT_IN {
            let (written, built) = (parse(name, text).unwrap(), built_in(file).unwrap());
            assert!(built.rule.iter().all(|rule| rule.origin.built_in), "{name}");
            assert_eq!(gist(built), gist(written), "{name}");
        }
    }
}
