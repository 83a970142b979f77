//! Classes frames, and computes the facts that need only evidence.

mod apart;
mod frames;
mod hangs;
mod locks;
pub mod position;
mod processes;
mod recursion;
#[cfg(test)]
mod specimens;

use crate::evidence::{Classifier, Evidence, FactName};

/// Classes frames and adds the facts that need only evidence. A saved report has those of an
/// earlier run, which saw less of the job, so they are worked out anew.
pub fn add(evidence: &mut Evidence, classifier: &dyn Classifier) {
    let computed = [
        &processes::FACTS[..],
        &[FactName::Recursion, FactName::RanksApart],
        &locks::FACTS,
        &hangs::FACTS,
    ]
    .concat();
    for process in &mut evidence.processes {
        process.facts.retain(|fact| !computed.contains(&fact.name));
    }
    frames::classify(evidence, classifier);
    for process in &mut evidence.processes {
        let facts: Vec<_> =
            recursion::find(process).into_iter().chain(locks::find(process)).collect();
        process.facts.extend(facts);
    }
    let facts = [processes::find(evidence), hangs::find(&evidence.processes)].concat();
    for (index, fact) in facts.into_iter().chain(apart::find(&evidence.processes)) {
        evidence.processes[index].facts.push(fact);
    }
}
