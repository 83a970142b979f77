//! From evidence to a verdict: computes facts, matches the rules, and tells cause from consequence.

mod blame;
mod citations;
mod describe;
mod facts;
mod finding;

mod sift;
mod subject;
mod telling;
mod tree;
mod verdict;

use std::collections::BTreeMap;

use crate::evidence::{Evidence, Report};
use crate::rules::{Rule, RuleSet, Scene, find_matches};

pub fn diagnose(mut evidence: Evidence, rules: &RuleSet) -> Report {
    facts::add(&mut evidence, &rules.classes);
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
    facts::add(&mut evidence, &rules.classes);
    let scene = Scene::new(&evidence, &rules.patterns);
    let found = find_matches(rules, rule, &scene).into_iter().next()?;
    Some(describe::values(&finding::Finding::new(rule, found, &scene), &scene))
}
