//! Records why each finding is not the root cause.

use std::collections::BTreeMap;

use super::citations;
use super::finding::Finding;
use crate::evidence::SetAside;
use crate::rules::Scene;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Usual,
    Caught,
    Harmless,
    Undone,
    WentOn,
    NotTheEnd,
    EndedOtherwise,
    SaysLess,
    SameDeath,
    Explained,
    Aftermath,
    Later,
    Weaker,
}

impl Reason {
    fn text(self) -> &'static str {
        match self {
            Reason::Usual => "the good run prints it too",
            Reason::Caught => "the program caught it",
            Reason::Harmless => "it is known to be harmless",
            Reason::Undone => "a success undoes it",
            Reason::WentOn => "the job went on after it",
            Reason::NotTheEnd => "nothing shows that the job ended on it",
            Reason::EndedOtherwise => "the job ended for another reason",
            Reason::SaysLess => "another rule says more about it",
            Reason::SameDeath => "it reports the same death",
            Reason::Explained => "it follows from another failure",
            Reason::Aftermath => "it only shows that something had failed",
            Reason::Later => "it came later",
            Reason::Weaker => "nothing orders the two, and it says less",
        }
    }
}

/// The matches of a rule that went the same way are one entry.
pub struct Why<'a> {
    scene: &'a Scene<'a>,
    /// `None` unless the user asked.
    entries: Option<BTreeMap<(&'a str, Reason), SetAside>>,
}

impl<'a> Why<'a> {
    pub fn new(scene: &'a Scene<'a>, is_wanted: bool) -> Self {
        Why { scene, entries: is_wanted.then(BTreeMap::new) }
    }

    pub fn note(&mut self, finding: &Finding<'a>, reason: Reason, by: Option<&Finding>) {
        let Some(entries) = &mut self.entries else { return };
        let cite =
            |finding: &Finding| citations::of_finding(finding, self.scene).into_iter().next();
        let entry = entries.entry((&finding.rule.id, reason)).or_insert_with(|| SetAside {
            rule: finding.rule.id.clone(),
            evidence: cite(finding),
            reason: reason.text().into(),
            by: by.map(|by| by.rule.id.clone()),
            by_evidence: by.and_then(cite),
            count: 0,
        });
        entry.count += 1;
    }

    /// In the order of their lines.
    pub fn into_list(self) -> Vec<SetAside> {
        let mut list: Vec<_> = self.entries.into_iter().flat_map(BTreeMap::into_values).collect();
        list.sort_by(|a, b| a.evidence.cmp(&b.evidence));
        list
    }
}
