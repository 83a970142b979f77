//! Runs the examples in rule files through the same readers, matcher and verdict as real inputs.

use std::collections::{BTreeMap, BTreeSet};

use super::analyser::Analyser;
use super::assemble::assemble;
use crate::diagnose::try_out;
use crate::evidence::{
    Blocked, Citation, Evidence, Fact, FactName, FoundBy, Frame, Language, Module, Origin, Process,
    Sample, Signal, Thread,
};
use crate::rules::{
    Condition, Example, Kind, Rule, RuleSet, Scene, Specimen, Statement, TextOr, Tone, Wording,
    template,
};

/// What is wrong with the examples of a rule or a table.
#[derive(Default)]
pub struct Faults {
    pub errors: Vec<String>,
    /// The rule works, but its examples do not show all of it.
    pub gaps: Vec<String>,
}

pub fn test(analyser: &Analyser, rule: &Rule) -> Faults {
    let (mut faults, mut reached) = (Faults::default(), BTreeSet::new());
    for (example, number) in rule.prose().examples.matching.iter().zip(1..) {
        let evidence = evidence_of(analyser, example);
        let values = try_out(evidence.clone(), analyser.rules, Some(rule), |scene, values| {
            reached.extend(patterns_reached(&rule.when, scene, analyser.rules));
            values
        });
        let mut say = |list: fn(&mut Faults) -> &mut Vec<String>, fault: String| {
            list(&mut faults).push(format!("examples.match {number}: {fault}"));
        };
        let Some(values) = values else {
            say(|it| &mut it.errors, format!("does not match: {}", opening(example)));
            continue;
        };
        if let (title, false) = template::fill(&rule.prose().title, &values) {
            say(|it| &mut it.errors, format!("leaves a gap in the title: {title}"));
        }
        if rule.kind.is_trouble() && template::fill_each(&rule.prose().advice, &values).is_empty() {
            say(|it| &mut it.errors, "fills no step of the advice".into());
        }
        if let Some((winner, cause)) = rival(analyser, rule, evidence) {
            let fault = format!("loses to {winner}: {}", opening(example));
            let is_wrong = cause != rule.cause && rule.cause.is_some();
            say(if is_wrong { |it| &mut it.errors } else { |it| &mut it.gaps }, fault);
        }
    }
    for (example, number) in rule.prose().examples.no_match.iter().zip(1..) {
        if try_out(evidence_of(analyser, example), analyser.rules, Some(rule), |_, it| it.is_some())
        {
            faults
                .errors
                .push(format!("examples.no_match {number}: matches: {}", opening(example)));
        }
    }
    faults.gaps.extend(unreached(patterns_of(&rule.when), &reached));
    faults
}

/// What the whole program says in this rule's place, and its cause. An error that a program may
/// survive is also tried in a job that exits after it.
fn rival(
    analyser: &Analyser,
    rule: &Rule,
    mut evidence: Evidence,
) -> Option<(String, Option<String>)> {
    let root_of = |evidence| analyser.conclude(evidence).root_cause().cloned();
    let mut root = rule.kind.is_trouble().then(|| root_of(evidence.clone()))?;
    if root.is_none() && rule.kind.is_survivable() {
        let exit = Fact::new(FactName::Died).with("reporter", "shell").with("status", 1u32);
        evidence.facts.push(exit.citing(Citation::default()));
        root = root_of(evidence);
    }
    match root {
        Some(root) if root.rule == rule.id => None,
        // A symptom is meant to lose to what it is a symptom of.
        Some(root) if rule.kind == Kind::Symptom && root.signal.is_some() => None,
        Some(root) => Some((format!("`{}`", root.rule), root.cause)),
        None if rule.kind == Kind::Symptom => None,
        None => Some(("no failure".into(), None)),
    }
}

pub fn test_statement(analyser: &Analyser, statement: &Statement) -> Faults {
    let (mut faults, mut reached) = (Faults::default(), BTreeSet::new());
    for text in &statement.examples {
        try_out(
            analyser.read_text("example", text.as_bytes()),
            analyser.rules,
            None,
            |scene, _| {
                reached.extend(patterns_reached(&statement.when, scene, analyser.rules));
                let has_its_values = |values: &BTreeMap<_, _>| {
                    statement.values.iter().all(|(key, it)| values.get(key) == Some(it))
                };
                if !scene.stated(&statement.fact).iter().any(|fact| has_its_values(&fact.values)) {
                    faults.errors.push(format!("does not state the fact: {text}"));
                }
            },
        );
    }
    faults.gaps.extend(unreached(patterns_of(&statement.when), &reached));
    faults
}

/// Each example's first line must have the wording's tone.
pub fn test_wording(analyser: &Analyser, wording: &Wording) -> Faults {
    let wordings = &analyser.rules.wordings;
    let (mut faults, mut reached) = (Faults::default(), BTreeSet::new());
    for text in &wording.examples {
        let evidence = analyser.read_text("example", text.as_bytes());
        let Some(line) = evidence.logs.first().and_then(|log| log.lines.first()) else { continue };
        reached.extend(wording.line.iter().filter(|source| wordings.matches(source, &line.text)));
        let has_its_tone = match wording.tone {
            Tone::Alarm(gravity) => wordings.alarm(line).is_some_and(|it| it.gravity == gravity),
            Tone::Harmless => wordings.alarm(line).is_none(),
            Tone::Aside => {
                line.aside
                    || wording.until.is_some() && evidence.logs[0].lines.iter().any(|it| it.aside)
            }
            Tone::Listing => line.listing,
            Tone::LeadIn => wordings.message(&line.text).0.len() < line.text.len(),
            Tone::Counter => wordings.counter(&line.text).is_some(),
        };
        faults.errors.extend((!has_its_tone).then(|| format!("has another tone: {text}")));
    }
    faults.gaps.extend(unreached(wording.line.iter(), &reached));
    faults
}

/// The patterns that pick a condition's lines.
fn patterns_of(when: &Condition) -> Vec<&String> {
    let picks = when.line.iter().chain(when.message.iter());
    let parts = when.all.iter().chain(when.any.iter()).filter(|_| !when.picks_a_line());
    picks.chain(parts.flat_map(patterns_of)).collect()
}

fn patterns_reached<'r>(when: &'r Condition, scene: &Scene, rules: &RuleSet) -> Vec<&'r String> {
    let (lines, messages) = (&rules.patterns.lines, &rules.patterns.messages);
    let is_reached = |source: &&String| {
        let mut blocks = scene.courses.iter().flat_map(|course| &course.blocks);
        lines.number_of(source).is_some_and(|number| !scene.hits(number).is_empty())
            || messages
                .number_of(source)
                .is_some_and(|it| blocks.any(|block| messages.is_match(it, &block.text)))
    };
    patterns_of(when).into_iter().filter(is_reached).collect()
}

fn unreached<'r>(
    patterns: impl IntoIterator<Item = &'r String>,
    reached: &BTreeSet<&String>,
) -> Vec<String> {
    let missed = patterns.into_iter().filter(|source| !reached.contains(source));
    missed.map(|source| format!("no example reaches the pattern '{source}'")).collect()
}

fn opening(example: &Example) -> String {
    match example.first() {
        Some(TextOr::Text(text)) => text.trim().lines().next().unwrap_or_default().into(),
        Some(TextOr::Table(specimen)) => format!(
            "{} {}",
            specimen.signal.as_deref().unwrap_or("no signal"),
            specimen.stack.join(" < ")
        ),
        None => "nothing".into(),
    }
}

fn evidence_of(analyser: &Analyser, example: &Example) -> Evidence {
    let mut evidence = Evidence::default();
    for (part, number) in example.iter().zip(1..) {
        let source = format!("example-{number}");
        match part {
            TextOr::Text(text) => evidence.absorb(analyser.read_text(&source, text.as_bytes())),
            TextOr::Table(specimen) => evidence.processes.push(process_of(specimen, source)),
        }
    }
    assemble(&mut evidence);
    evidence
}

fn process_of(specimen: &Specimen, source: String) -> Process {
    let Specimen { code, address, sender, .. } = specimen.clone();
    let signal = specimen.signal.clone().map(|name| Signal {
        name: name.into(),
        code,
        address,
        sender,
        ..Signal::default()
    });
    let frame = |text: &String| {
        let (function, module) = text
            .rsplit_once(' ')
            .filter(|(function, _)| *function != "operator")
            .map_or((text.as_str(), None), |(function, module)| (function, Some(module)));
        let script = module.and_then(|it| it.split_once(':')).filter(|it| it.0.ends_with(".py"));
        Frame {
            function: Some(function).filter(|name| *name != "??").map(Into::into),
            module: module.filter(|_| script.is_none()).map(Into::into),
            file: script.map(|(file, _)| file.into()),
            line: script.and_then(|(_, line)| line.parse().ok()),
            language: script.map_or(Language::Native, |_| Language::Python),
            found_by: FoundBy::Cfi,
            ..Frame::default()
        }
    };
    let thread = |stack: &[String]| Thread {
        crashed: specimen.signal.is_some(),
        blocked: specimen.stopped.then(|| Blocked { stopped: true, ..Blocked::default() }.into()),
        frames: stack.iter().map(frame).collect(),
        transfer: specimen.transfer.clone(),
        counters: specimen.counters.clone(),
        ..Thread::default()
    };
    let sample =
        |stack: &Vec<String>| Sample { seconds_before_last: None, threads: vec![thread(stack)] };
    let fact = |(name, values): (&String, &BTreeMap<String, String>)| {
        values
            .iter()
            .fold(Fact::new(name.clone().into()), |fact, (key, value)| fact.with(key, value))
    };
    let preloaded = |path: &str| Module { path: path.into(), preloaded: true, ..Module::default() };
    Process {
        source,
        origin: Origin::Core,
        rank: specimen.rank,
        arch: specimen.cpu.clone(),
        os: specimen.os.clone(),
        signal,
        modules: specimen.preload.as_deref().map(preloaded).into_iter().collect(),
        threads: vec![thread(&specimen.stack)],
        samples: specimen.earlier.iter().map(sample).collect(),
        job_size: specimen.size,
        facts: specimen.facts.iter().map(fact).collect(),
        ..Process::default()
    }
}
