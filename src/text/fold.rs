//! Counts, and leaves out, the report of a crash that a large log repeats for rank after rank.

use foldhash::HashMap;
use rayon::prelude::*;

use super::repeats::LAST_KEPT;
use super::scan::Raw;
use super::vocabulary::Vocabulary;
use super::{readers, repair};
use crate::evidence::{Alike, Classifier, Line, Process, shape};

/// So many reports that differ only in their numbers are read, and then the last few.
const FIRST_READ: usize = 1000;

#[derive(Default)]
pub struct Folded {
    /// The numbers of the lines that were left out, in order.
    pub lines: Vec<u64>,
    /// A report that was kept, and those that it stands for.
    groups: Vec<(Report, Alike)>,
}

/// What one line is, apart from its numbers.
#[derive(Default)]
struct Gist {
    rank: Option<u32>,
    shape: u64,
    opens_record: bool,
    report: Option<u32>,
}

/// All that a rank printed from the line that opens the flood's reports. Without a rank, it ends
/// at the next such line.
#[derive(Clone, Copy)]
struct Report {
    rank: Option<u32>,
    shape: u64,
    span: (u64, u64),
}

pub fn fold(raw: &mut Vec<Raw>, classifier: &dyn Classifier, known: &Vocabulary) -> Folded {
    let mut folded = Folded::default();
    let mut gists: Vec<Gist> = raw.par_iter().map(|line| gist(line, known)).collect();
    let reports = reports(raw, &mut gists);
    let mut by_shape = HashMap::<u64, Vec<usize>>::default();
    for (at, report) in reports.iter().enumerate() {
        by_shape.entry(report.shape).or_default().push(at);
    }
    let is_common = |at: usize| by_shape[&reports[at].shape].len() > FIRST_READ + LAST_KEPT;
    // Without ranks, a rare report may be the rest of the one beside it.
    let is_apart = |at: &usize| {
        reports[*at].rank.is_some() || (at - 1..reports.len().min(at + 2)).all(is_common)
    };
    let mut is_folded = vec![false; reports.len()];
    for alike in by_shape.values().filter(|alike| is_common(alike[0])) {
        let kept = alike[FIRST_READ - 1];
        let start = raw.partition_point(|line| line.number < reports[kept].span.0);
        let around = raw[start..].iter().zip(&gists[start..]);
        let own = around
            .take_while(|(line, _)| line.number <= reports[kept].span.1)
            .filter(|(_, gist)| gist.report == Some(kept as u32));
        let mut lines = Vec::from_iter(own.flat_map(|(line, _)| repaired(line, known)));
        let read = readers::read("", &mut lines, classifier, known);
        if !read.processes.iter().any(Process::has_failed) {
            continue;
        }
        let mut others = Alike::default();
        for at in alike[FIRST_READ..alike.len() - LAST_KEPT].iter().copied().filter(is_apart) {
            is_folded[at] = true;
            others.count += 1;
            others.ranks.extend(reports[at].rank);
        }
        folded.groups.push((reports[kept], others));
    }
    let mut gists = gists.into_iter();
    raw.retain(|line| {
        let is_out = gists.next().and_then(|it| it.report).is_some_and(|at| is_folded[at as usize]);
        folded.lines.extend(is_out.then_some(line.number));
        !is_out
    });
    folded.lines.dedup();
    folded
}

impl Folded {
    /// Tells each process that stands for others which they are.
    pub fn credit(&self, processes: &mut [Process]) {
        for (report, others) in &self.groups {
            let is_within = |(first, last)| first <= report.span.1 && report.span.0 <= last;
            let mut own = processes.iter_mut().filter(|it| it.span.is_some_and(is_within));
            if let Some(process) = own.rfind(|it| it.rank == report.rank && it.has_failed()) {
                process.alike = Some(Box::new(others.clone()));
            }
        }
    }
}

fn repaired(raw: &Raw, known: &Vocabulary) -> Vec<Line> {
    let mut lines = Vec::new();
    repair::alone(&raw.bytes, known, &mut lines);
    lines.iter_mut().for_each(|line| line.number = raw.number);
    lines
}

fn gist(raw: &Raw, known: &Vocabulary) -> Gist {
    match &repaired(raw, known)[..] {
        [line] => Gist {
            rank: line.rank,
            shape: shape::of(line.text.as_bytes()),
            opens_record: readers::opens_record(&line.text),
            report: None,
        },
        _ => Gist { shape: shape::of(&raw.bytes), ..Gist::default() },
    }
}

/// The reports open with the first kind of line that opens a record often enough.
fn reports(raw: &[Raw], gists: &mut [Gist]) -> Vec<Report> {
    let openers = || gists.iter().filter(|gist| gist.opens_record).map(|gist| gist.shape);
    let mut counts = HashMap::<u64, usize>::default();
    openers().for_each(|shape| *counts.entry(shape).or_default() += 1);
    let Some(opener) = openers().find(|shape| counts[shape] > FIRST_READ) else {
        return Vec::new();
    };
    let mut reports = Vec::<Report>::new();
    let mut open = HashMap::<Option<u32>, u32>::default();
    for (Raw { number, .. }, gist) in raw.iter().zip(gists) {
        let rank = gist.rank;
        if gist.shape == opener && (rank.is_none() || !open.contains_key(&rank)) {
            open.insert(rank, reports.len() as u32);
            reports.push(Report { rank, shape: 0, span: (*number, *number) });
        }
        gist.report = open.get(&rank).copied();
        if let Some(report) = gist.report.map(|at| &mut reports[at as usize]) {
            (report.shape, report.span.1) = (shape::then(report.shape, gist.shape), *number);
        }
    }
    reports
}
