//! States as facts what would go wrong in a loaded image.

mod definitions;
mod interposers;
mod libraries;
mod mpi;
mod plugins;
mod unresolved;
mod uses;
mod variables;

use super::load::Image;
use crate::evidence::{Evidence, Fact, Value, Warning, WarningCode};
use crate::rules::Classes;
use definitions::Definitions;

/// How many findings of each check are looked at, and how many of those that merge are cited.
const MOST_FINDINGS: usize = 1000;
const MOST_CITATIONS: usize = 6;

/// The values in which findings may differ and still be one: the same fault in another symbol.
const PARTICULARS: [&str; 6] =
    ["symbol", "version", "newest", "size", "library_size", "string_abi"];

pub fn gather(image: &Image, classes: &Classes) -> Evidence {
    let definitions = Definitions::new(image);
    let checks: [Box<dyn Iterator<Item = Fact>>; 7] = [
        Box::new(libraries::failures(image)),
        Box::new(unresolved::versions(image)),
        Box::new(unresolved::symbols(image, &definitions)),
        Box::new(mpi::clash(image, &definitions).into_iter()),
        Box::new(variables::clashes(image, &definitions)),
        Box::new(plugins::unexported(image)),
        Box::new(interposers::lazy(image, classes)),
    ];
    let mut evidence = Evidence { warnings: image.warnings.clone(), ..Evidence::default() };
    for mut findings in checks {
        evidence.facts.extend(merge(findings.by_ref().take(MOST_FINDINGS)));
        if let Some(next) = findings.next() {
            let message =
                format!("only the first {MOST_FINDINGS} findings like {} are counted", next.name);
            let source = image.program().path();
            evidence.warnings.push(Warning::new(WarningCode::FindingsTruncated, &source, message));
        }
    }
    evidence.facts.extend(libraries::loaded(image));
    evidence
}

/// The first of each group stands for it, and says in `others` how many more there are.
fn merge(findings: impl Iterator<Item = Fact>) -> impl Iterator<Item = Fact> {
    fn general(fact: &Fact) -> impl Iterator<Item = (&String, &Value)> {
        fact.values.iter().filter(|(key, _)| !PARTICULARS.contains(&key.as_str()))
    }
    let mut groups: Vec<(Fact, usize)> = Vec::new();
    for fact in findings {
        let is_alike = |first: &Fact| first.name == fact.name && general(first).eq(general(&fact));
        match groups.iter_mut().find(|(first, _)| is_alike(first)) {
            Some((first, others)) => {
                *others += 1;
                if first.evidence.len() + fact.evidence.len() <= MOST_CITATIONS {
                    first.evidence.extend(fact.evidence);
                }
            }
            None => groups.push((fact, 0)),
        }
    }
    groups
        .into_iter()
        .map(|(fact, others)| fact.with_known("others", (others > 0).then_some(others)))
}
