//! Reads the verdict of a report that `hpcdiag watch` left in a job's log. The rest of the report
//! only quotes and explains, so it is marked as a listing.

use super::format::{Format, Mark, Reach, Row};
use super::found::Found;
use crate::evidence::{Fact, FactName};
use crate::pattern::pattern;
use crate::words::first_word;

pub const FORMAT: Format = Format {
    literals: &["certain · ", "likely · ", "possible · ", "failed · cause unknown", RUNS_ON],
    opens: |text| text.starts_with(OUR_LINE),
    reach: Reach::Stream,
    read,
};

const OUR_LINE: &str = "hpcdiag: ";
const RUNS_ON: &str = "hpcdiag: the job runs on";
/// A title is wrapped at this width when it goes to a file.
const TITLE_COLUMNS: usize = 100;
const MOST_TITLE_LINES: usize = 3;

fn read(rows: &[&Row], found: &mut Found) {
    let headline =
        pattern!(r"(?:^| )(?:(certain|likely|possible) · ([a-z-]+)|failed · cause unknown)$");
    let mut at = 0;
    while let Some(row) = rows.get(at) {
        at += 1;
        let Some(tag) = headline.captures(&row.text) else { continue };
        let beside = &row.text[..tag.get_match().start()];
        let above = if beside.is_empty() { title_above(&rows[..at]) } else { &[] };
        let title = above.iter().map(|row| &*row.text).chain([beside]).collect::<Vec<_>>();
        let verdict = Fact::new(FactName::WatchVerdict)
            .with("message", title.join(" ").trim())
            .with("verdict_confidence", tag.get(1).map_or("possible", |it| it.as_str()))
            .with("verdict_cause", tag.get(2).map_or("unknown", |it| it.as_str()));
        let end = at + length_of_body(&rows[at - 1..]);
        let mut ours = rows[end..].iter().take_while(|row| row.text.starts_with(OUR_LINE));
        let then = if ours.any(|row| row.text.starts_with(RUNS_ON)) { "ran on" } else { "ended" };
        found
            .facts
            .push(verdict.with("then", then).citing(above.first().unwrap_or(row).citation()));
        rows[at - 1 - above.len()..end].iter().for_each(|row| row.mark(Mark::Listing));
        at = end;
    }
}

/// The lines of a title that left no room for its tag, which is the last of `rows`.
fn title_above<'a>(rows: &'a [&'a Row<'a>]) -> &'a [&'a Row<'a>] {
    let was_wrapped = |pair: &&[&Row]| {
        let width = pair[0].text.chars().count();
        let with_next_word = width + 1 + first_word(&pair[1].text).chars().count();
        (width..with_next_word).contains(&TITLE_COLUMNS) && !pair[0].text.starts_with(OUR_LINE)
    };
    let before = &rows[..rows.len() - 1];
    let wraps = before.windows(2).rev().take_while(was_wrapped).take(MOST_TITLE_LINES - 1).count();
    &before[before.len().saturating_sub(wraps + 1)..]
}

/// After the headline, which is the first of `rows`, each line is indented or heads some that are.
fn length_of_body(rows: &[&Row]) -> usize {
    let is_indented = |at: usize| rows.get(at).is_some_and(|row| row.indent > rows[0].indent);
    let is_heading = |at: usize| rows[at].number > rows[at - 1].number + 1 && is_indented(at + 1);
    (1..rows.len()).take_while(|at| is_indented(*at) || is_heading(*at)).count()
}
