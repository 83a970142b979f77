//! From evidence to a verdict: computes facts, matches the rules, and tells cause from consequence.

mod blame;
mod citations;
mod deaths;
mod describe;
mod facts;
mod fate;
mod finding;
mod order;
mod outcome;
mod pace;
mod place;
mod reasons;
mod relayed;
mod setting;
mod subject;
mod testimony;
mod tree;
mod why;

use std::collections::BTreeMap;

use rayon::prelude::*;

pub use self::facts::activity::is_at_work;
use self::setting::Setting;
use self::why::Why;
use crate::evidence::{Evidence, FactName, Outcome, Report};
use crate::rules::{Kind, Match, Rule, RuleSet, Scene, find_matches, state_facts};

/// What the user asked for, as far as it bears on the answer.
#[derive(Clone, Copy, Default)]
pub struct Asked {
    pub why: bool,
    pub has_exe: bool,
}

pub fn diagnose(mut evidence: Evidence, rules: &RuleSet, asked: Asked) -> Report {
    facts::add(&mut evidence, rules);
    let (scene, matches) = match_rules(&evidence, rules);
    let mut why = Why::new(&scene, asked.why);
    let findings = relayed::weigh(finding::place_all(matches, &scene), rules);
    let (findings, successes) = fate::sift(findings, &mut why);
    let findings = reasons::settle(findings, &successes, &scene, &mut why);
    let (trouble, remarks): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|it| it.kind.is_trouble());
    let (details, notes): (Vec<_>, Vec<_>) =
        remarks.into_iter().partition(|it| it.kind == Kind::Detail);
    let deaths = deaths::group(trouble, &mut why);
    let (outcome, ending) = match deaths.is_empty() {
        true => outcome::without_failure(&successes, &scene),
        false => (Outcome::Failed, Vec::new()),
    };
    let events = order::decide(deaths, notes, &mut why);
    let setting = Setting::new(&scene, asked.has_exe);
    let diagnoses = describe::describe(&events, &details, &scene, &setting);
    let (set_aside, call_tree) = (why.into_list(), tree::merge(&evidence.processes));
    Report {
        outcome: Some(outcome),
        ending,
        diagnoses,
        set_aside,
        call_tree,
        ..Report::new(evidence)
    }
}

/// Shows what matching alone makes of an example.
pub fn try_out<T>(
    mut evidence: Evidence,
    rules: &RuleSet,
    rule: Option<&Rule>,
    look: impl FnOnce(&Scene, Option<BTreeMap<String, String>>) -> T,
) -> T {
    facts::add(&mut evidence, rules);
    let (scene, matches) = match_rules(&evidence, rules);
    let own = matches.into_iter().find(|(other, _)| rule.is_some_and(|rule| rule.id == other.id));
    let setting = Setting::new(&scene, false);
    let values = |(rule, found)| {
        describe::values(&finding::Finding::new(rule, found, &scene), &scene, &setting)
    };
    look(&scene, own.map(values))
}

/// Rules that ask about other findings are matched after all the rest.
fn match_rules<'a>(
    evidence: &'a Evidence,
    rules: &'a RuleSet,
) -> (Scene<'a>, Vec<(&'a Rule, Match<'a>)>) {
    let mut scene = Scene::new(evidence, rules);
    state_facts(&mut scene);
    let (late, early): (Vec<_>, Vec<_>) =
        rules.rules.iter().partition(|it| it.when.asks_of_findings());
    let matches_of = |some: Vec<&'a Rule>, scene: &Scene<'a>| -> Vec<_> {
        let of_rule =
            |rule: &'a Rule| find_matches(&rule.when, scene).into_iter().map(move |it| (rule, it));
        some.into_par_iter().flat_map_iter(of_rule).collect()
    };
    let mut matches = matches_of(early, &scene);
    matches.chunk_by(|a, b| a.0.id == b.0.id).for_each(|of_rule| scene.note_found(of_rule[0].0));
    let stops = matches.iter().filter(|(rule, _)| rule.kind == Kind::Stop);
    if stops.clone().next().is_some() {
        let time = stops
            .filter_map(|(_, it)| it.lines.first())
            .find_map(|at| scene.lines[*at].line.moment());
        let pace = pace::find(time, &scene);
        scene.state(FactName::Pace.as_str(), pace.into_iter().collect());
    }
    matches.extend(matches_of(late, &scene));
    (scene, matches)
}
