//! The cited lines among their neighbours, as they stand in the log.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{LONGEST_TEXT, shown};
use crate::evidence::{Blame, Citation, Line, Report};
use crate::report::printable::printable;
use crate::report::terminal::shortened;

const LINES_AROUND: u64 = 3;

#[derive(Serialize)]
pub struct Excerpt {
    source: String,
    lines: Vec<LineRow>,
}

#[derive(Serialize)]
struct LineRow {
    number: Option<u64>,
    text: String,
    cited: bool,
}

impl LineRow {
    /// A cited line is never cut: the message may be anywhere in it.
    fn new(number: Option<u64>, text: &str, cited: bool) -> LineRow {
        let text = if cited { text.into() } else { shortened(text, LONGEST_TEXT) };
        let between_tabs: Vec<_> = text.split('\t').map(printable).collect();
        LineRow { number, text: between_tabs.join("\t"), cited }
    }
}

/// One for each source, in the order in which they are cited.
pub fn around(citations: &[Citation], report: &Report) -> Vec<Excerpt> {
    let mut sources: Vec<&String> = Vec::new();
    for cited in citations {
        sources.extend(Some(&cited.source).filter(|source| !sources.contains(source)));
    }
    sources.into_iter().map(|source| of_log(source, citations, report)).collect()
}

pub fn of_source(blame: &Blame) -> Option<Excerpt> {
    let row = LineRow::new(blame.line.map(u64::from), blame.source_line.as_ref()?, true);
    Some(Excerpt { source: shown(blame.file.as_ref()?), lines: vec![row] })
}

fn of_log(source: &str, citations: &[Citation], report: &Report) -> Excerpt {
    let cited = || citations.iter().filter(|cited| cited.source == source);
    let is_within = |lines: u64, line: &Line| {
        cited().filter_map(|one| one.line).any(|at| at.abs_diff(line.number) <= lines)
    };
    let log = report.evidence.logs.iter().find(|log| log.source == source);
    let mut numbered = BTreeMap::<u64, Vec<LineRow>>::new();
    for line in log.into_iter().flat_map(|log| &log.lines).filter(|it| is_within(LINES_AROUND, it))
    {
        let row = LineRow::new(Some(line.number), &line.as_written(), is_within(0, line));
        numbered.entry(line.number).or_default().push(row);
    }
    let mut others = Vec::new();
    for Citation { line, text, .. } in cited() {
        let row = LineRow::new(*line, text, true);
        match line {
            Some(number) => _ = numbered.entry(*number).or_insert_with(|| vec![row]),
            None => others.push(row),
        }
    }
    Excerpt {
        source: shown(source),
        lines: numbered.into_values().flatten().chain(others).collect(),
    }
}
