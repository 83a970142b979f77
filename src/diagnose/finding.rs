//! A rule's match, with where it stands and whom it is about.

use foldhash::HashMap;

use crate::evidence::{Host, Numbering, Process, Roster, Signal, SignalName, ranks};
use crate::rules::{Kind, Match, Rule, RuleSet, Scene, find_matches};

/// Launchers print a line for each node, so a wider range is damage, and could fill the memory.
const MOST_RANKS_A_LINE: usize = 16_384;

#[derive(Clone)]
pub struct Finding<'a> {
    pub rule: &'a Rule,
    /// The rule's, unless the surroundings show that it proves more or less.
    pub kind: Kind,
    pub found: Match<'a>,
    pub place: Place<'a>,
    /// An index into the job's processes: the one matched, or the one whose crash it leads up to.
    pub process: Option<usize>,
    pub has_stack: bool,
    pub signal: Option<SignalName>,
    pub ranks: Vec<u32>,
    pub host: Option<Host>,
    pub pid: Option<u32>,
    /// It is part of an error that the program caught.
    pub is_handled: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Place<'a> {
    pub source: &'a str,
    /// Its first and last line, if the source is a log.
    pub lines: Option<(u64, u64)>,
    /// Orders messages that were run together on one line.
    pub sequence: usize,
    pub lines_after: Option<u64>,
    pub time: Option<&'a str>,
}

impl Place<'_> {
    /// How many lines lie between the two; `None` unless they are in one log.
    pub fn distance(&self, other: &Place) -> Option<u64> {
        let ((first, last), (other_first, other_last)) =
            self.lines.zip(other.lines).filter(|_| self.source == other.source)?;
        Some(other_first.saturating_sub(last).max(first.saturating_sub(other_last)))
    }

    pub fn order(&self) -> impl Ord + use<> {
        (self.lines.map(|(first, _)| first), self.sequence)
    }

    pub fn is_above(&self, other: &Place) -> bool {
        self.distance(other).is_some() && self.order() < other.order()
    }
}

impl<'a> Finding<'a> {
    pub fn new(rule: &'a Rule, found: Match<'a>, scene: &'a Scene<'a>) -> Self {
        let seen = found.lines.first().map(|at| &scene.lines[*at]);
        // A message that ends a job from outside is not about the crash that happens to be near it.
        let leads_to_crash = matches!(rule.kind, Kind::Failure | Kind::Generic | Kind::Suspect);
        let index = found.process.or(seen.and_then(|seen| seen.process).filter(|_| leads_to_crash));
        let process = index.and_then(|index| scene.evidence.processes.get(index));
        let value = |name: &str| found.values.get(name).map(String::as_str);
        // A launcher's line names the process at fault; its own label is that of the launcher.
        let names_another = ["rank", "host", "pid"].iter().any(|name| value(name).is_some());
        let label = seen.map(|seen| &*seen.line).filter(|_| !names_another);
        let subject =
            process.filter(|_| !names_another || found.process.is_some() && found.lines.is_empty());
        let subject = subject.filter(|process| {
            value("rank").is_none_or(|ranks| ranks::parse(ranks).next() == process.rank)
        });
        let rank = label.and_then(|line| line.rank).or(subject.and_then(|process| process.rank));
        let most_ranks = if seen.is_some() { MOST_RANKS_A_LINE } else { usize::MAX };
        let captured_signal = value("signal")
            .and_then(|text| Signal::parse(text, numbering(&scene.evidence.processes)));
        let own_signal =
            process.filter(|process| process.has_failed()).and_then(Process::first_signal);
        Finding {
            rule,
            kind: rule.kind,
            place: place(&found, process, scene),
            process: index,
            has_stack: process.is_some_and(|process| {
                process.threads.iter().any(|thread| !thread.frames.is_empty())
            }),
            signal: captured_signal
                .map(|signal| signal.name)
                .or(rule.signal.clone())
                .or(own_signal.map(|signal| signal.name.clone())),
            ranks: value("rank").map_or_else(
                || rank.into_iter().collect(),
                |ranges| ranks::parse(ranges).take(most_ranks).collect(),
            ),
            host: value("host")
                .map(Host::from)
                .or(label.and_then(|line| line.host.clone()))
                .or(subject.and_then(|process| process.host.clone())),
            pid: value("pid")
                .and_then(|pid| pid.parse().ok())
                .or(label.and_then(|line| line.pid))
                .or(subject.and_then(|process| process.pid))
                // Open MPI prints 0 for a pid that it does not know.
                .filter(|pid| *pid != 0),
            is_handled: seen.is_some_and(|seen| seen.line.handled),
            found,
        }
    }

    /// The program chose to end, with an exit or an abort, and left no stack.
    pub fn is_deliberate(&self) -> bool {
        !self.has_stack && self.signal.as_ref().is_none_or(|signal| *signal == SignalName::Abrt)
    }

    /// Nothing says that the two are about different processes.
    pub fn may_share_a_process(&self, other: &Finding) -> bool {
        let (few, many) = if self.ranks.len() <= other.ranks.len() {
            (&self.ranks, &other.ranks)
        } else {
            (&other.ranks, &self.ranks)
        };
        match few.first() {
            Some(rank) => {
                many.contains(rank) || many.first().is_some_and(|rank| few.contains(rank))
            }
            None => {
                let hosts = self.host.as_ref().zip(other.host.as_ref());
                self.pid.zip(other.pid).is_none_or(|(ours, theirs)| ours == theirs)
                    && hosts.is_none_or(|(ours, theirs)| ours == theirs)
            }
        }
    }
}

/// Signal numbers in a launcher's messages are those of the platform that the job ran on.
fn numbering(processes: &[Process]) -> Numbering {
    let known =
        processes.iter().take(8).find(|process| process.os.is_some() || process.arch.is_some());
    known.map_or(Numbering::Linux, |process| {
        Numbering::of(process.os.as_deref(), process.arch.as_deref())
    })
}

fn place<'a>(found: &Match<'a>, process: Option<&'a Process>, scene: &'a Scene<'a>) -> Place<'a> {
    if let Some((at, seen)) = found.lines.first().map(|at| (*at, &scene.lines[*at])) {
        let lines = seen.lines_after.map(|_| (seen.line.number, seen.line.number));
        return Place {
            source: seen.source,
            lines,
            sequence: at,
            lines_after: seen.lines_after,
            time: seen.line.time.as_deref(),
        };
    }
    let cited = found.facts.iter().find_map(|fact| fact.evidence.first());
    let (source, lines) = match (process, cited) {
        (Some(process), _) => (process.source.as_str(), process.span),
        (None, Some(cited)) => (cited.source.as_str(), cited.line.map(|line| (line, line))),
        (None, None) => ("", None),
    };
    Place { source, lines, sequence: usize::MAX, ..Place::default() }
}

/// The matches of all rules, by source and position.
pub fn find_all<'a>(rules: &'a RuleSet, scene: &'a Scene<'a>) -> Vec<Finding<'a>> {
    let of_rule = |rule: &'a Rule| {
        find_matches(rules, rule, scene)
            .into_iter()
            .map(move |found| Finding::new(rule, found, scene))
    };
    let mut findings: Vec<Finding> = rules.rules.iter().flat_map(of_rule).collect();
    join_ranks(&mut findings);
    findings.sort_by(|a, b| {
        a.place.source.cmp(b.place.source).then_with(|| a.place.order().cmp(&b.place.order()))
    });
    findings
}

/// One message ties a pid to a rank, and the others have only one of the two.
fn join_ranks(findings: &mut [Finding]) {
    let mut roster = Roster::default();
    let mut hosts = HashMap::<u32, Host>::default();
    for finding in findings.iter() {
        if let [rank] = finding.ranks[..] {
            roster.learn(finding.pid, Some(rank), finding.host.as_ref());
            if let Some(host) = &finding.host {
                hosts.entry(rank).or_insert_with(|| host.clone());
            }
        }
    }
    for finding in findings {
        if finding.ranks.is_empty() {
            let known = roster.find(finding.pid, finding.host.as_ref());
            finding.ranks.extend(known.map(|(rank, _)| rank));
        }
        if let (None, [rank]) = (&finding.host, &finding.ranks[..]) {
            finding.host = hosts.get(rank).cloned();
        }
    }
}
