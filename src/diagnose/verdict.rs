//! Decides which finding is the first failure, and what the others are to it.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use super::finding::Finding;

use crate::evidence::{Confidence, Role, SignalName};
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
pub fn decide<'a>(mut findings: Vec<Finding<'a>>, rules: &RuleSet) -> Vec<Event<'a>> {
    let judge = Judge::new(&findings, rules);
    let mut root = judge.root(&findings).map(|at| Event::new(Role::Cause, findings.remove(at)));
    let best_rules = judge.best_rule_of_each_process(&findings);
    let is_said_better = |finding: &Finding| {
        let best = finding.process.and_then(|process| best_rules.get(&process));
        finding.kind != Kind::Symptom && best.is_some_and(|id| *id != finding.rule.id)
    };
    let mut others = Vec::<Event>::new();
    let mut places = BTreeMap::<(&str, Role), usize>::new();
    for finding in findings {
        let role = match root.as_mut().filter(|_| finding.kind != Kind::Note) {
            Some(root) if judge.is_witness(&finding, &root.first) => {
                root.witnesses.push(finding);
                continue;
            }
            Some(root) if is_repeat(&finding, &root.first) => {
                root.repeats.push(finding);
                continue;
            }
            Some(_) if is_said_better(&finding) => {
                continue;
            }
            Some(root) if judge.stands_alone(&finding, &root.first) => Role::Cause,
            Some(_) => Role::Consequence,
            None => Role::Note,
        };
        let place = *places.entry((&finding.rule.id, role)).or_insert(others.len());
        match others.get_mut(place) {
            Some(event) => event.repeats.push(finding),
            None => others.push(Event::new(role, finding)),
        }
    }
    others.sort_by_key(|event| event.role);
    root.into_iter().chain(others).collect()
}

impl<'a> Event<'a> {
    fn new(role: Role, first: Finding<'a>) -> Self {
        Event { role, first, witnesses: Vec::new(), repeats: Vec::new() }
    }
}

fn is_repeat(finding: &Finding, root: &Finding) -> bool {
    let has_its_cause = finding.rule.cause.is_some() && finding.rule.cause == root.rule.cause;
    finding.rule.id == root.rule.id || (has_its_cause && finding.kind != Kind::Symptom)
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

    /// Several rules match each crash, and only the one that says the most is reported.
    fn best_rule_of_each_process<'a>(&self, findings: &[Finding<'a>]) -> BTreeMap<usize, &'a str> {
        let merit = |finding: &Finding| {
            (finding.kind < Kind::Exit, !self.is_explained(finding), self.worth(finding))
        };
        let mut best = BTreeMap::<usize, &Finding<'a>>::new();
        for finding in findings.iter().filter(|finding| finding.kind < Kind::Note) {
            if let Some(held) =
                finding.process.map(|process| best.entry(process).or_insert(finding))
                && merit(finding) > merit(held)
            {
                *held = finding;
            }
        }
        best.into_iter().map(|(process, finding)| (process, finding.rule.id.as_str())).collect()
    }

    fn is_witness(&self, finding: &Finding, root: &Finding) -> bool {
        let is_one_process = root.process.is_some() && root.process == finding.process;
        let is_another_failure = finding.kind == Kind::Failure
            && finding.rule.cause != root.rule.cause
            && !is_one_process;
        !matches!(finding.kind, Kind::Stop | Kind::Symptom)
            && !is_another_failure
            && (self.is_same_event(root, finding) || self.is_same_event(finding, root))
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
            let is_fault = finding.signal.as_ref().is_some_and(SignalName::is_fault);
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
        let is_one_rank = !first.ranks.is_empty() && !other.ranks.is_empty();
        let distance = first.place.distance(&other.place);
        let is_near = distance.is_some_and(|lines| lines <= LINES_OF_AN_EVENT);
        // Two stacks in one log, or two cores, are two processes unless they say otherwise.
        let are_alike =
            distance.is_some() || (first.place.lines.is_none() && other.place.lines.is_none());
        if are_alike && first.has_stack && other.has_stack && !is_one_pid && !is_one_rank {
            return false;
        }
        match (&first.signal, &other.signal) {
            (Some(ours), Some(theirs)) => {
                ours == theirs || (is_one_pid && *theirs == SignalName::Abrt)
            }
            // A wrapper script reports the fault, and the launcher then names the rank that left.
            (Some(_), None) if other.kind == Kind::Exit => is_one_pid || is_one_rank || is_near,
            (Some(signal), None) | (None, Some(signal)) if signal.is_fault() => is_one_pid,
            _ if first.has_stack => is_one_pid,
            _ => is_one_pid || is_one_rank || is_near,
        }
    }

    /// A failure in another file or process that nothing ties to the root cause.
    fn stands_alone(&self, finding: &Finding, root: &Finding) -> bool {
        let is_apart =
            finding.place.distance(&root.place).is_none() && finding.place.lines.is_none();
        let is_serious = finding.kind == Kind::Failure
            || finding.signal.as_ref().is_some_and(SignalName::is_fault);
        is_apart && is_serious && !self.is_explained(finding)
    }
}

fn by_time(a: &Finding, b: &Finding) -> Ordering {
    a.place.time.zip(b.place.time).map_or(Ordering::Equal, |(a, b)| a.cmp(b))
}
