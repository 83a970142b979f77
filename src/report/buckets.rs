//! A triage for a terminal: all bugs at a glance, then each with one example.

use anstyle::Style;

use super::document::Look;
use super::summary::{headline, sick_host, standing, the_rest};
use super::terminal::{Page, counted, reference, shortened, whereabouts};
use crate::evidence::Diagnosis;
use crate::triage::{Bucket, Job, Triage};
use crate::words::{file_name, some_of};

const MOST_ROWS: usize = 40;
const MOST_LISTED: usize = 20;
const MOST_IN_FULL: usize = 10;
const MOST_JOBS_NAMED: usize = 4;
const MOST_CITATIONS: usize = 3;
const LONGEST_QUOTE: usize = 200;

pub fn render(triage: &Triage, look: Look) -> String {
    let mut page = Page::new(look);
    let most = |limit: usize| if look.all { usize::MAX } else { limit };
    let is_bad = triage.buckets.iter().any(|bucket| bucket.new) || !triage.unjudged().is_empty();
    let title = format!("hpcdiag triage: {}", headline(triage));
    page.headline(&title, "", if is_bad { Page::BAD } else { Page::GOOD });
    page.paragraph(&the_rest(triage), Page::FAINT);
    if triage.buckets.len() > 1 {
        page.blank();
        overview(&mut page, triage, most(MOST_ROWS));
    }
    let unread = triage.unread.iter().map(|it| [&it.name, &it.reason]);
    list(&mut page, "Could not be read whole", unread);
    if !triage.sick_hosts.is_empty() {
        page.heading("Failures cluster on a host");
        triage.sick_hosts.iter().for_each(|sick| page.item("-", &sick_host(triage, sick)));
    }
    for (bucket, job, failure) in triage.examples().into_iter().take(most(MOST_IN_FULL)) {
        in_full(&mut page, triage, bucket, job, failure);
    }
    if triage.buckets.len() > most(MOST_IN_FULL) {
        page.blank();
        let rest = counted(triage.buckets.len() - MOST_IN_FULL, "more bug");
        page.paragraph(&format!("The examples of {rest} hidden (--all)."), Page::FAINT);
    }
    let gone = triage.gone.iter().map(|it| [&it.fingerprint, &it.title]);
    list(&mut page, "Gone since the baseline", gone);
    page.finish()
}

fn overview(page: &mut Page, triage: &Triage, most: usize) {
    let header = ["jobs", "", "cause", "bug"].map(String::from).to_vec();
    let rows = triage.buckets.iter().take(most).map(|bucket| {
        let standing = standing(triage, bucket).unwrap_or_default();
        let count = format!("{:>4}", bucket.jobs.len());
        let style = if triage.compared && bucket.new { Page::BAD } else { Style::new() };
        (vec![count, standing.into(), bucket.cause.clone(), bucket.title.clone()], style)
    });
    page.styled_table([(header, Page::FAINT)].into_iter().chain(rows).collect());
    fold(page, triage.buckets.len(), most);
}

fn list<'a>(page: &mut Page, heading: &str, rows: impl ExactSizeIterator<Item = [&'a String; 2]>) {
    let (count, most) = (rows.len(), if page.look.all { usize::MAX } else { MOST_LISTED });
    if count > 0 {
        page.heading(heading);
        page.table(rows.take(most).map(|row| row.map(String::clone).to_vec()).collect());
        fold(page, count, most);
    }
}

fn fold(page: &mut Page, count: usize, most: usize) {
    if count > most {
        page.paragraph(&format!("and {} more (--all)", count - most), Page::FAINT);
    }
}

fn in_full(page: &mut Page, triage: &Triage, bucket: &Bucket, job: &Job, failure: &Diagnosis) {
    let most = |limit: usize| if page.look.all { usize::MAX } else { limit };
    let count = counted(bucket.jobs.len(), "job");
    let tags = [standing(triage, bucket), Some(&count), Some(bucket.confidence.name())];
    let row = |label: &str, text: String| vec![label.to_string(), text];
    let mut rows = vec![
        row("signature", bucket.signature.clone()),
        row("fingerprint", bucket.fingerprint.clone()),
        row("jobs", some_of(&bucket.jobs, most(MOST_JOBS_NAMED))),
    ];
    let place = Some(whereabouts(failure)).filter(|place| !place.is_empty());
    rows.push(row(
        "example",
        place.map_or(job.name.clone(), |place| format!("{}: {place}", job.name)),
    ));
    rows.extend(failure.evidence.iter().take(most(MOST_CITATIONS)).map(|cited| {
        let place = reference(cited);
        let file = file_name(&place);
        row("", format!("{file}  {}", shortened(&cited.text, most(LONGEST_QUOTE))))
    }));
    rows.extend(failure.advice.first().map(|step| row("what to do", step.clone())));
    let tag = tags.into_iter().flatten().collect::<Vec<_>>().join(" · ");
    page.headline(&bucket.title, &tag, if bucket.new { Page::BAD } else { Page::STRONG });
    page.table(rows);
}
