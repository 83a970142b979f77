//! Decides which finding is the first failure, and what the others are to it.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BTreeSet};

use super::finding::Finding;
use super::sift::is_fault;
use crate::evidence::{Confidence, Role};
use crate::rules::{Kind, Rule, RuleSet};

/// The messages of one death (the reason, the abort, the launcher's report) lie this close.
const LINES_OF_AN_EVENT: u64 = 30;

/// One diagnosis to be.
pub struct Event<'a> {
    pub role: Role,
    pub first: Finding<'a>,
    /// Other reports of the same death, which can add a stack, a signal or a rank.
    pub witnesses: Vec<Finding<'a>>,
    /// The same thing on other ranks or at other times.
    pub repeats: Vec<Finding<'a>>,
}

/// The root cause, if there is one, then other causes, consequences and notes.
pub fn decide<'a>(findings: Vec<Finding<'a>>, rules: &RuleSet) -> Vec<Event<'a>> {
    let judge = Judge::new(&findings, rules);
    let root = judge.root(&findings).map(|at| (at, findings[at].clone()));
    let mut events: Vec<Event> = Vec::new();
    events.extend(root.iter().map(|(_, first)| Event {
        role: Role::Cause,
        first: first.clone(),
        witnesses: Vec::new(),
        repeats: Vec::new(),
    }));
    let mut by_rule = BTreeMap::<(&str, Role), usize>::new();
    let mut rest: Vec<_> = findings
        .into_iter()
        .enumerate()
        .filter(|(at, _)| root.as_ref().is_none_or(|(root, _)| root != at))
        .map(|(_, finding)| finding)
        .collect();
    // Of the findings on one process, the most telling founds the event and the others join it.
    let mut founders = BTreeMap::new();
    for finding in &rest {
        if let Some(process) = finding.process.filter(|_| finding.kind < Kind::Note) {
            let worth = (
                !judge.is_explained(finding),
                judge.detail(finding),
                finding.rule.confidence,
                Reverse(finding.rule.id.as_str()),
            );
            founders
                .entry(process)
                .and_modify(|best: &mut (_, _, _, _)| *best = worth.max(*best))
                .or_insert(worth);
        }
    }
    for finding in rest.drain(..) {
        let role = match &root {
            Some((_, root)) if finding.kind != Kind::Note => {
                let is_same_event =
                    judge.is_same_event(root, &finding) || judge.is_same_event(&finding, root);
                if is_same_event && finding.kind != Kind::Stop && finding.kind != Kind::Symptom {
                    events[0].witnesses.push(finding);
                    continue;
                }
                if finding.rule.id == root.rule.id
                    || (finding.rule.cause.is_some()
                        && finding.rule.cause == root.rule.cause
                        && finding.kind != Kind::Symptom)
                {
                    events[0].repeats.push(finding);
                    continue;
                }
                if judge.stands_alone(&finding, root) { Role::Cause } else { Role::Consequence }
            }
            _ => Role::Note,
        };
        if role != Role::Note
            && finding
                .process
                .and_then(|process| founders.get(&process))
                .is_some_and(|best| best.3.0 != finding.rule.id)
        {
            continue;
        }
        match by_rule.get(&(finding.rule.id.as_str(), role)) {
            Some(at) => events[*at].repeats.push(finding),
            None => {
                by_rule.insert((&finding.rule.id, role), events.len());
                events.push(Event {
                    role,
                    first: finding,
                    witnesses: Vec::new(),
                    repeats: Vec::new(),
                });
            }
        }
    }
    events.sort_by_key(|event| event.role);
    events
}

struct Judge<'r> {
    rules: &'r RuleSet,
    /// The ids of the rules whose findings follow from another rule's.
    explained: BTreeSet<String>,
}

impl<'r> Judge<'r> {
    fn new(findings: &[Finding], rules: &'r RuleSet) -> Self {
        let mut present = BTreeMap::<&str, (&Rule, Kind)>::new();
        for finding in findings.iter().filter(|finding| finding.kind < Kind::Note) {
            present.insert(&finding.rule.id, (finding.rule, finding.kind));
        }
        // A rule's own list counts before its cause's, where two explain each other.
        let strength = |(rule, kind): (&Rule, Kind), other: &Rule| {
            let lists = |names: &[String]| {
                names.iter().any(|name| {
                    name == "*" || *name == other.id || Some(name) == other.cause.as_ref()
                })
            };
            let is_firm = kind <= Kind::Stop && rule.confidence > Confidence::Possible;
            let by_cause =
                is_firm && rules.cause_of(rule).is_some_and(|cause| lists(&cause.explains));
            (lists(&rule.explains), by_cause)
        };
        let follows = |other: &(&Rule, Kind)| {
            present.values().any(|one| strength(*one, other.0) > strength(*other, one.0))
        };
        let explained = present
            .values()
            .filter(|other| follows(other))
            .map(|(rule, _)| rule.id.clone())
            .collect();
        Judge { rules, explained }
    }

    fn is_explained(&self, finding: &Finding) -> bool {
        self.explained.contains(&finding.rule.id)
    }

    /// How much it says about why a process died.
    fn detail(&self, finding: &Finding) -> u8 {
        let is_vague = self.rules.cause_of(finding.rule).is_none_or(|cause| cause.vague);
        let level = match finding.kind {
            Kind::Failure => 3,
            Kind::Generic if !is_vague || finding.signal.is_none() => 2,
            Kind::Generic => 1,
            _ => 0,
        };
        2 * level + u8::from(finding.has_stack && level < 3)
    }

    fn root(&self, findings: &[Finding]) -> Option<usize> {
        let tier = |finding: &Finding| {
            (
                self.is_explained(finding),
                finding.kind.max(Kind::Stop),
                finding.kind == Kind::Exit && finding.rule.cause.is_none(),
            )
        };
        let best = findings.iter().filter(|finding| finding.kind < Kind::Note).map(tier).min()?;
        let candidates: Vec<usize> =
            (0..findings.len()).filter(|at| tier(&findings[*at]) == best).collect();
        let first_of = |among: &[usize], order: &dyn Fn(&Finding, &Finding) -> Ordering| {
            among.iter().copied().reduce(|best, at| {
                if order(&findings[at], &findings[best]).is_lt() { at } else { best }
            })
        };
        let sources =
            candidates.chunk_by(|a, b| findings[*a].place.source == findings[*b].place.source);
        let firsts: Vec<usize> = sources
            .filter_map(|source| first_of(source, &|a, b| self.within_a_source(a, b)))
            .collect();
        let mut root = first_of(&firsts, &|a, b| self.across_sources(a, b))?;
        // Each round raises the detail, which has few levels.
        loop {
            let says_more = |at: &usize| {
                let (root, other) = (&findings[root], &findings[*at]);
                root.kind != Kind::Stop
                    && self.detail(other) > self.detail(root)
                    && self.is_same_event(root, other)
            };
            let better: Vec<usize> = candidates.iter().copied().filter(says_more).collect();
            match first_of(&better, &|a, b| self.worth(b).cmp(&self.worth(a))) {
                Some(at) => root = at,
                None => return Some(root),
            }
        }
    }

    fn worth(&self, finding: &Finding) -> impl Ord + use<> {
        let conditions =
            finding.found.lines.len() + finding.found.facts.len() + finding.found.frames.len();
        (self.detail(finding), finding.rule.confidence, conditions, finding.found.values.len())
    }

    fn within_a_source(&self, a: &Finding, b: &Finding) -> Ordering {
        let is_one_process =
            a.process.is_some() && a.process == b.process && a.rule.confidence != b.rule.confidence;
        let position = if is_one_process {
            Ordering::Equal
        } else {
            by_time(a, b).then_with(|| a.place.order().cmp(&b.place.order()))
        };
        position.then_with(|| self.worth(b).cmp(&self.worth(a)))
    }

    /// Files have no order between them, so what says the most is taken to have come first.
    fn across_sources(&self, a: &Finding, b: &Finding) -> Ordering {
        let weight = |finding: &Finding| {
            let is_fault = finding.signal.as_deref().is_some_and(is_fault);
            // A limit that was enforced says more than an exit that gives no reason.
            let is_mute =
                finding.kind == Kind::Generic && !finding.has_stack && finding.signal.is_none();
            (
                !is_mute,
                finding.kind != Kind::Stop,
                finding.kind == Kind::Failure || is_fault,
                self.detail(finding),
                finding.rule.confidence,
                finding.has_stack,
            )
        };
        by_time(a, b).then_with(|| weight(b).cmp(&weight(a)))
    }

    /// Whether `other` is a report of the same death as `first`.
    fn is_same_event(&self, first: &Finding, other: &Finding) -> bool {
        if first.process.is_some() && first.process == other.process {
            return true;
        }
        if !first.may_share_a_process(other) {
            return false;
        }
        let is_one_pid = first.pid.is_some() && first.pid == other.pid;
        let are_two_reports = first.found.process.is_some() && other.found.process.is_some();
        let is_near =
            first.place.distance(&other.place).is_some_and(|lines| lines <= LINES_OF_AN_EVENT);
        let is_one_rank = !first.ranks.is_empty() && !other.ranks.is_empty();
        match (first.signal.as_deref(), other.signal.as_deref()) {
            _ if are_two_reports
                && !is_one_pid
                && !is_one_rank
                && first.place.source == other.place.source
                && first.has_stack
                && other.has_stack =>
            {
                false
            }
            _ if are_two_reports
                && !is_one_pid
                && !is_one_rank
                && first.place.lines.is_none()
                && other.place.lines.is_none() =>
            {
                false
            }
            (Some(ours), Some(theirs)) => ours == theirs || (is_one_pid && theirs == "SIGABRT"),
            (Some(signal), None) | (None, Some(signal)) if is_fault(signal) => is_one_pid,
            _ if first.has_stack => is_one_pid,
            _ => is_one_pid || is_near || is_one_rank,
        }
    }

    /// A failure in another file or process that nothing ties to the root cause.
    fn stands_alone(&self, finding: &Finding, root: &Finding) -> bool {
        let is_apart =
            finding.place.distance(&root.place).is_none() && finding.place.lines.is_none();
        let is_serious =
            finding.kind == Kind::Failure || finding.signal.as_deref().is_some_and(is_fault);
        is_apart && is_serious && !self.is_explained(finding)
    }
}

fn by_time(a: &Finding, b: &Finding) -> Ordering {
    a.place.time.zip(b.place.time).map_or(Ordering::Equal, |(a, b)| a.cmp(b))
}
