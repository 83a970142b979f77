//! From evidence to a verdict: computes facts, matches the rules, and tells cause from consequence.

mod blame;
mod citations;
mod describe;
mod finding;
mod frames;
mod hangs;
mod locks;
mod position;
mod processes;
mod recursion;
mod sift;
mod subject;
mod telling;
mod tree;
mod verdict;

use std::collections::BTreeMap;

use crate::evidence::{Evidence, Report};
use crate::rules::{Rule, RuleSet, Scene, find_matches};

pub fn diagnose(mut evidence: Evidence, rules: &RuleSet) -> Report {
    prepare(&mut evidence, rules);
    let scene = Scene::new(&evidence, &rules.patterns);
    let findings = sift::sift(finding::find_all(rules, &scene));
    let diagnoses = describe::describe(&verdict::decide(findings, rules), &scene);
    Report::new(diagnoses, tree::merge(&evidence.processes), evidence)
}

/// Runs one rule alone, as its examples need. Gives the values of its first match.
pub fn try_rule(
    mut evidence: Evidence,
    rules: &RuleSet,
    rule: &Rule,
) -> Option<BTreeMap<String, String>> {
    prepare(&mut evidence, rules);
    let scene = Scene::new(&evidence, &rules.patterns);
    let found = find_matches(rules, rule, &scene).into_iter().next()?;
    Some(describe::values(&finding::Finding::new(rule, found, &scene), &scene))
}

/// Classes frames and adds the facts that need only evidence. A saved report has those of an
/// earlier run, which saw less of the job, so they are worked out anew.
fn prepare(evidence: &mut Evidence, rules: &RuleSet) {
    let computed =
        [&processes::FACTS[..], &[recursion::FACT], &locks::FACTS, &hangs::FACTS].concat();
    for process in &mut evidence.processes {
        process.facts.retain(|fact| !computed.contains(&fact.name));
    }
    frames::classify(evidence, &rules.classes);
    for process in &mut evidence.processes {
        let facts: Vec<_> =
            recursion::find(process).into_iter().chain(locks::find(process)).collect();
        process.facts.extend(facts);
    }
    let facts = [processes::find(evidence), hangs::find(&evidence.processes)].concat();
    for (index, fact) in facts {
        evidence.processes[index].facts.push(fact);
    }
}
