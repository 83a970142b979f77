//! Classes frames, and computes the facts that need only evidence.

pub mod activity;
mod apart;
mod frames;
mod modules;
pub mod position;
mod processes;
mod recursion;
mod reentry;
#[cfg(test)]
mod specimens;
mod strays;
mod telltale;
mod waits;

use crate::evidence::{Evidence, FactName};
use crate::rules::RuleSet;

/// Classes frames and adds the facts that need only evidence. A saved report has those of an
/// earlier run, which saw less of the job, so they are worked out anew.
pub fn add(evidence: &mut Evidence, rules: &RuleSet) {
    let computed = [
        &processes::FACTS[..],
        &[FactName::Recursion, FactName::RanksApart, FactName::Motionless, FactName::LeftEarly],
        &[FactName::Stance],
        &[FactName::EnteredAgain, FactName::Telltale, FactName::Loaded, FactName::TwoVersions],
        &waits::fact_names(),
    ]
    .concat();
    for process in &mut evidence.processes {
        process.facts.retain(|fact| !computed.contains(&fact.name));
    }
    frames::classify(evidence, &rules.classes);
    processes::presume_a_crash(&mut evidence.processes);
    for process in &mut evidence.processes {
        let facts = [recursion::find(process), reentry::find(process), telltale::find(process)];
        process.facts.extend(facts.into_iter().flatten().chain(modules::find(process)));
    }
    let (processes, resources) = (&evidence.processes, &rules.resources);
    let facts = processes::find(evidence).into_iter().chain(waits::find(processes, resources));
    for (index, fact) in facts.chain(apart::find(processes)) {
        // Most of a large job's processes have only one.
        evidence.processes[index].facts.reserve_exact(1);
        evidence.processes[index].facts.push(fact);
    }
    for (index, fact) in strays::find(&evidence.processes, rules) {
        evidence.processes[index].facts.push(fact);
    }
    waits::forget_untold(&mut evidence.processes);
    activity::add(evidence);
}
