//! Runs a rule's examples through the same readers and matcher as real inputs.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::analyser::Analyser;
use super::assemble::assemble;
use crate::diagnose::try_rule;
use crate::evidence::{
    Blocked, Evidence, Fact, FoundBy, Frame, Module, Origin, Process, Sample, Signal, Thread,
};
use crate::rules::{Example, Rule, Specimen, TextOr, template};

/// What is wrong with each example that fails.
pub fn test(analyser: &Analyser, rule: &Rule) -> Vec<String> {
    let numbered = |key: &'static str,
                    examples: &'_ [Example],
                    check: &dyn Fn(&Example) -> Result<()>|
     -> Vec<String> {
        let outcomes = examples.iter().map(check).zip(1..);
        outcomes
            .filter_map(|(outcome, number)| {
                Some(format!("examples.{key} {number}: {}", outcome.err()?))
            })
            .collect()
    };
    let values_from =
        |example: &Example| try_rule(evidence_of(analyser, example), analyser.rules, rule);
    let must_match = |example: &Example| {
        let values = values_from(example)
            .ok_or_else(|| anyhow::anyhow!("does not match: {}", opening(example)))?;
        let (title, is_whole) = template::fill(&rule.title, &values);
        ensure!(is_whole, "leaves a gap in the title: {title}");
        ensure!(
            rule.advice.is_empty() || !template::fill_each(&rule.advice, &values).is_empty(),
            "fills no step of the advice"
        );
        Ok(())
    };
    let must_not = |example: &Example| {
        ensure!(values_from(example).is_none(), "matches: {}", opening(example));
        Ok(())
    };
    [
        numbered("match", &rule.examples.matching, &must_match),
        numbered("no_match", &rule.examples.no_match, &must_not),
    ]
    .concat()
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
        Frame {
            function: Some(function.into()),
            module: module.map(Into::into),

            found_by: FoundBy::Cfi,
            ..Frame::default()
        }
    };
    let thread = |stack: &[String]| Thread {
        crashed: specimen.signal.is_some(),
        blocked: specimen.stopped.then(|| Blocked { stopped: true, ..Blocked::default() }),
        frames: stack.iter().map(frame).collect(),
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
