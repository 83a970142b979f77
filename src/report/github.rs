//! Workflow commands for GitHub Actions: an error for each new bug, a warning for each known one.

use std::io::{self, Write};

use super::location::Location;
use super::printable::{printable, without_commands};
use super::summary::{headline, jobs, sick_host};
use super::terminal::{reference, shortened};
use crate::triage::Triage;

const MOST_JOBS_NAMED: usize = 5;
const LONGEST_LINE: usize = 600;

pub fn write(triage: &Triage, out: &mut dyn Write) -> io::Result<()> {
    for (bucket, _, failure) in triage.examples() {
        let place = Location::of(failure).map(|Location { path, line }| {
            let line = line.map(|line| format!("line={line},")).unwrap_or_default();
            format!("file={},{line}", property(&path))
        });
        let mut lines =
            vec![format!("{} ({})", failure.title, bucket.cause), failure.explanation.clone()];
        lines.extend(
            failure.evidence.first().map(|one| format!("{}: {}", reference(one), one.text)),
        );
        lines.extend(failure.advice.first().cloned());
        lines.push(bucket.signature.clone());
        lines.push(jobs(&bucket.jobs, MOST_JOBS_NAMED));
        let level = if bucket.new { "error" } else { "warning" };
        let title = property(&bucket.title);
        let (place, text) = (place.unwrap_or_default(), message(&lines));
        writeln!(out, "::{level} {place}title=hpcdiag%3A {title}::{text}")?;
    }
    for unread in &triage.unread {
        let lines = [unread.name.clone(), unread.reason.clone()];
        writeln!(out, "::warning title=hpcdiag%3A not read whole::{}", message(&lines))?;
    }
    for sick in &triage.sick_hosts {
        let text = message(&[sick_host(triage, sick)]);
        writeln!(out, "::warning title=hpcdiag%3A sick node::{text}")?;
    }
    writeln!(out, "::notice title=hpcdiag::{}", message(&[headline(triage)]))
}

/// A command is one line, in which `%0A` stands for a line break.
fn message(lines: &[String]) -> String {
    lines.iter().map(|line| escaped(line)).collect::<Vec<_>>().join("%0A")
}

fn escaped(text: &str) -> String {
    without_commands(&printable(&shortened(text, LONGEST_LINE))).replace('%', "%25")
}

fn property(text: &str) -> String {
    escaped(text).replace(':', "%3A").replace(',', "%2C")
}
