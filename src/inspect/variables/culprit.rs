//! Names the variable behind a fault, as the fact `variable`.

use super::scope::Scope;
use super::trace::Lead;
use super::{access, arithmetic, oversize};
use crate::evidence::{Fact, FactName, Signal, SignalName};
use crate::names;

const MOST_OPERANDS: usize = 6;
/// How far up the stack the program's own call of a library is looked for.
const MOST_LIBRARY_FRAMES: usize = 16;

/// `scope` is the frame that faulted.
pub fn culprit(scope: Scope, signal: &Signal, has_overflowed: bool) -> Option<Fact> {
    let own =
        scope.outwards().take(MOST_LIBRARY_FRAMES).find(|it| !it.own_functions().is_empty())?;
    match signal.name {
        _ if has_overflowed => oversize::find(scope),
        SignalName::Segv | SignalName::Bus => access::find(scope, own, signal.address?.0),
        SignalName::Fpe => arithmetic::find(scope, own),
        _ => None,
    }
}

pub fn fact(kind: &str, name: &str, function: Option<&str>) -> Fact {
    Fact::new(FactName::Variable)
        .with("kind", kind)
        .with("name", name)
        .with_known("holder", function.map(short))
}

/// About the first of `chain`, which came from the last.
pub fn fact_of_chain(kind: &str, chain: &[Lead]) -> Option<Fact> {
    let (first, last) = (chain.first()?, chain.last()?);
    let fact = fact(kind, &first.name(), first.function().as_deref());
    Some(match (last.name(), last.function()) {
        (name, function) if name == first.name() && function == first.function() => fact,
        (name, function) => {
            fact.with("source", name).with_known("supplier", function.as_deref().map(short))
        }
    })
}

/// `a = 1, b = 0.5`: those of `leads` that are numbers.
pub fn operands(leads: &[Lead]) -> Option<String> {
    let mut listed = Vec::new();
    for text in leads.iter().filter_map(|it| Some(format!("{} = {}", it.name(), it.written()?))) {
        if !listed.contains(&text) && listed.len() < MOST_OPERANDS {
            listed.push(text);
        }
    }
    (!listed.is_empty()).then(|| listed.join(", "))
}

pub fn short(function: &str) -> String {
    names::without_templates(function, "<…>").into_owned()
}
