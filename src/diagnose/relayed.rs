//! Weighs the verdicts that a log relays from an earlier analysis, which saw more than the log holds.

use super::finding::Finding;
use crate::evidence::Confidence;
use crate::rules::RuleSet;

/// Such a verdict keeps its confidence. It gives way where the log shows the same cause at first
/// hand, so that a bug is described alike whether or not its job was watched.
pub fn weigh<'a>(mut findings: Vec<Finding<'a>>, rules: &RuleSet) -> Vec<Finding<'a>> {
    let is_first_hand =
        |it: &&Finding| it.has_stack || it.signal.is_none() && !it.kind.is_aftermath();
    let shown = findings.iter().filter(|it| cause(it).is_none()).filter(is_first_hand);
    let shown: Vec<&str> = shown.filter_map(|it| it.rule.cause.as_deref()).collect();
    findings.retain_mut(|finding| {
        let stated = finding.found.values.get("verdict_confidence");
        finding.confidence =
            stated.and_then(|name| Confidence::named(name)).unwrap_or(finding.confidence);
        cause(finding).is_none_or(|name| rules.cause(name).is_some() && !shown.contains(&&**name))
    });
    findings
}

pub fn cause<'f>(finding: &'f Finding) -> Option<&'f String> {
    finding.found.values.get("verdict_cause")
}
