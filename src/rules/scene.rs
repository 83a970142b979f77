//! A job's evidence, arranged for matching: which lines each pattern hits, and whose lines they are.

use std::borrow::Cow;

use foldhash::HashMap;

use super::patterns::{Captures, Patterns};
use crate::evidence::{Citation, Evidence, Fact, FactName, Line, Process};
use crate::words::squeezed;

/// A message belongs to a crash report that starts at most this many lines below it.
const LEAD_LINES: u64 = 12;
/// Reports of several ranks can overlap; this many on each side of a line are looked at.
const OVERLAPPING_REPORTS: usize = 16;

pub struct Scene<'a> {
    pub evidence: &'a Evidence,
    /// Only lines that some pattern matches, in order of log and position.
    pub lines: Vec<SeenLine<'a>>,
    hits: HashMap<usize, Vec<Hit>>,
    facts: HashMap<&'a str, Vec<(Option<usize>, &'a Fact)>>,
}

pub struct SeenLine<'a> {
    pub source: &'a str,
    pub line: Cow<'a, Line>,
    /// Its number, had no line above it been wrapped.
    pub position: u64,
    /// How many lines follow in its log; `None` for a core's abort message.
    pub lines_after: Option<u64>,
    /// The process whose crash it is part of or leads up to.
    pub process: Option<usize>,
}

impl SeenLine<'_> {
    pub fn cite(&self) -> Citation {
        Citation::new(
            self.source,
            self.lines_after.map(|_| self.line.number),
            self.line.text.trim(),
        )
    }
}

pub struct Hit {
    /// An index into [`Scene::lines`].
    pub line: usize,
    pub captures: Captures,
}

impl<'a> Scene<'a> {
    pub fn new(evidence: &'a Evidence, patterns: &Patterns) -> Self {
        let mut scene = Scene {
            evidence,
            lines: Vec::new(),
            hits: HashMap::default(),
            facts: HashMap::default(),
        };
        let reports = Reports::new(&evidence.processes);
        for log in &evidence.logs {
            let mut wraps = 0;
            let position = |line: &Line| {
                let position = line.number.saturating_sub(wraps);
                wraps += line.joints.len() as u64;
                position
            };
            let positions: Vec<u64> = log.lines.iter().map(position).collect();
            let last = positions.last().copied().unwrap_or(0);
            for (line, position) in
                log.lines.iter().zip(positions).filter(|(line, _)| !line.listing)
            {
                scene.add(patterns.all_matching(line), || SeenLine {
                    source: &log.source,
                    line: Cow::Borrowed(line),
                    position,
                    lines_after: Some(last.saturating_sub(position)),
                    process: reports.owner(&log.source, line).filter(|_| !line.handled),
                });
            }
        }
        for (index, process) in evidence.processes.iter().enumerate() {
            let message = process.fact(FactName::AbortMessage).and_then(|fact| fact.text("text"));
            for text in message.unwrap_or_default().lines() {
                let text = squeezed(text);
                let line = Line { text, rank: process.rank, ..Line::default() };
                scene.add(patterns.all_matching(&line), || SeenLine {
                    source: &process.source,
                    line: Cow::Owned(line),
                    position: 0,
                    lines_after: None,
                    process: Some(index),
                });
            }
            for fact in &process.facts {
                scene.facts.entry(fact.name.as_str()).or_default().push((Some(index), fact));
            }
        }
        for fact in &evidence.facts {
            scene.facts.entry(fact.name.as_str()).or_default().push((None, fact));
        }
        scene
    }

    fn add(&mut self, matching: Vec<(usize, Captures)>, seen: impl FnOnce() -> SeenLine<'a>) {
        if matching.is_empty() {
            return;
        }
        for (pattern, captures) in matching {
            self.hits.entry(pattern).or_default().push(Hit { line: self.lines.len(), captures });
        }
        self.lines.push(seen());
    }

    /// In the order of [`Scene::lines`].
    pub fn hits(&self, pattern: usize) -> &[Hit] {
        self.hits.get(&pattern).map_or(&[], Vec::as_slice)
    }

    /// Each fact of that name, with the process that it is about.
    pub fn facts(&self, name: &str) -> &[(Option<usize>, &'a Fact)] {
        self.facts.get(name).map_or(&[], Vec::as_slice)
    }
}

/// The crash reports of each log, by their first line.
struct Reports<'a> {
    processes: &'a [Process],
    by_source: HashMap<&'a str, Vec<(Span, usize)>>,
}

/// The first and the last line.
type Span = (u64, u64);

impl<'a> Reports<'a> {
    fn new(processes: &'a [Process]) -> Self {
        let mut by_source = HashMap::<_, Vec<_>>::default();
        for (index, process) in
            processes.iter().enumerate().filter(|(_, process)| process.has_failed())
        {
            by_source
                .entry(process.source.as_str())
                .or_default()
                .extend(process.span.map(|span| (span, index)));
        }
        by_source.values_mut().for_each(|reports| reports.sort_unstable());
        Reports { processes, by_source }
    }

    fn owner(&self, source: &str, line: &Line) -> Option<usize> {
        let reports = self.by_source.get(source)?;
        let (earlier, later) =
            reports.split_at(reports.partition_point(|((first, _), _)| *first <= line.number));
        let around = earlier
            .iter()
            .rev()
            .take(OVERLAPPING_REPORTS)
            .filter(|((_, last), _)| *last >= line.number);
        let below = later
            .iter()
            .take(OVERLAPPING_REPORTS)
            .take_while(|((first, _), _)| *first - line.number <= LEAD_LINES);
        let agree = |ours: Option<u32>, theirs: Option<u32>| {
            ours.zip(theirs).is_none_or(|(ours, theirs)| ours == theirs)
        };
        around.chain(below).map(|(_, index)| *index).find(|index| {
            self.processes.get(*index).is_some_and(|process| {
                agree(line.rank, process.rank) && agree(line.pid, process.pid)
            })
        })
    }
}
