//! Finds the process whose crash report a line is part of, or leads up to.

use foldhash::HashMap;

use crate::evidence::{Line, Process};

/// A message belongs to a crash report that starts at most this many lines below it.
const LEAD_LINES: u64 = 12;
/// Reports of several ranks can overlap; this many on each side of a line are looked at.
const OVERLAPPING_REPORTS: usize = 16;

/// The crash reports of each log, by their first line.
pub struct Reports<'a> {
    processes: &'a [Process],
    by_source: HashMap<&'a str, Vec<(Span, usize)>>,
}

/// The first and the last line.
type Span = (u64, u64);

impl<'a> Reports<'a> {
    pub fn new(processes: &'a [Process]) -> Self {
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

    pub fn owner(&self, source: &str, line: &Line) -> Option<usize> {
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
