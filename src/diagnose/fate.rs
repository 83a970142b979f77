//! Drops the findings that are noise, that a success undoes, or that the job survived.

use foldhash::{HashMap, HashSet};

use super::finding::Finding;
use super::place::Order;
use super::why::{Reason, Why};
use crate::evidence::Confidence;
use crate::rules::Kind;

/// A job has gone on after an error once it has printed this many ordinary lines,
const LINES_OF_GOING_ON: u64 = 300;
/// or this many, if they are the kind that it printed before. Fewer can be a buffer's worth.
const LINES_OF_RESUMING: u64 = 50;
/// Later successes say nothing that these do not.
const MOST_SUCCESSES: usize = 64;

/// Takes and gives findings in order of source and position, and gives the successes apart.
pub fn sift<'a>(
    findings: Vec<Finding<'a>>,
    why: &mut Why<'a>,
) -> (Vec<Finding<'a>>, Vec<Finding<'a>>) {
    let (mut successes, mut findings): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|finding| finding.kind == Kind::Success);
    // The last of a rule in each log says all that the others do.
    successes.reverse();
    let mut seen = HashSet::default();
    successes.retain(|success| seen.insert((&success.rule.id, success.place.source)));
    successes.truncate(MOST_SUCCESSES);

    drop_noise(&mut findings, why);
    findings.retain(|finding| {
        let success = successes.iter().find(|success| undoes(success, finding));
        success.inspect(|success| why.note(finding, Reason::Undone, Some(success))).is_none()
    });
    demote_survived(&mut findings, &successes, why);
    (findings, successes)
}

/// The error block or the line that a finding is on.
fn spot<'a>(finding: &Finding<'a>) -> Option<(&'a str, u64, Option<usize>)> {
    let (first, last) = finding.place.lines?;
    let is_of_a_line = finding.place.block.is_some() || first == last;
    let line = finding.place.block.map_or(last, |_| 0);
    is_of_a_line.then_some((finding.place.source, line, finding.place.standing.block))
}

fn drop_noise<'a>(findings: &mut Vec<Finding<'a>>, why: &mut Why<'a>) {
    let spots_of = |is_wanted: fn(&Finding) -> bool| -> HashMap<_, Finding> {
        let wanted = findings.iter().rev().filter(|finding| is_wanted(finding));
        wanted.filter_map(|finding| Some((spot(finding)?, finding.clone()))).collect()
    };
    let notes = spots_of(|finding| finding.kind == Kind::Note);
    let symptoms = spots_of(|it| it.kind == Kind::Symptom && !it.found.lines.is_empty());
    let lines_of_notes: HashSet<usize> = findings
        .iter()
        .filter(|finding| finding.kind == Kind::Note)
        .flat_map(|note| note.found.lines.iter().copied())
        .collect();
    findings.retain_mut(|finding| {
        let note = spot(finding).and_then(|spot| notes.get(&spot));
        let symptom = spot(finding).and_then(|spot| symptoms.get(&spot));
        let is_noted = note.is_some()
            || finding.found.lines.first().is_some_and(|it| lines_of_notes.contains(it));
        let is_caught = finding.place.is_handled && !finding.found.lines.is_empty();
        if is_caught && finding.kind == Kind::Failure {
            finding.kind = Kind::Suspect;
        }
        let (reason, by) = match finding.kind {
            kind if !kind.is_trouble() => return true,
            _ if finding.place.is_usual => (Reason::Usual, None),
            Kind::Suspect | Kind::Message | Kind::Symptom if is_noted => (Reason::Harmless, note),
            kind if is_caught && !kind.is_survivable() => (Reason::Caught, None),
            Kind::Message if symptom.is_some() && !is_caught => (Reason::SaysLess, symptom),
            // An exception whose message is `Connection reset by peer` is a survivor's, however fatal it was.
            Kind::Generic if symptom.is_some() && finding.signal.is_none() => {
                finding.kind = Kind::Exit;
                return true;
            }
            _ => return true,
        };
        why.note(finding, reason, by);
        false
    });
}

/// A success speaks for what came before it. In a file that may be earlier or later, it undoes only
/// what it names, and never a crash.
fn undoes(success: &Finding, finding: &Finding) -> bool {
    let names = &success.rule.explains;
    let is_crash = finding.process.is_some() || finding.is_fault();
    finding.kind.is_trouble()
        && finding.rule.is_among(names)
        && match finding.place.order(&success.place) {
            Order::After => false,
            _ if finding.place.distance(&success.place).is_some() => true,
            _ => !is_crash && names.iter().all(|name| name != "*"),
        }
}

/// Whether the job did so much work between the two that the first cannot have ended it.
pub fn went_on(error: &Finding, until: Option<&Finding>) -> bool {
    let progress =
        until.map_or(error.place.standing.after, |end| error.place.progress_until(&end.place));
    let least =
        if error.place.standing.has_resumed { LINES_OF_RESUMING } else { LINES_OF_GOING_ON };
    progress >= least
}

/// An error that the job worked on after is not the cause of a later death, but worth a note.
fn demote_survived<'a>(
    findings: &mut Vec<Finding<'a>>,
    successes: &[Finding<'a>],
    why: &mut Why<'a>,
) {
    let is_death =
        |it: &&Finding| it.kind.is_trouble() && !it.kind.is_survivable() && !it.is_mute();
    let logs = findings.chunk_by(|a, b| a.place.source == b.place.source);
    let last_deaths = logs.filter_map(|log| log.iter().rfind(is_death).cloned());
    let last_deaths: Vec<_> =
        last_deaths.filter(|death| !went_on(death, None)).take(MOST_SUCCESSES).collect();
    let has_ended_badly = findings.iter().any(|it| matches!(it.kind, Kind::Generic | Kind::Exit));
    findings.retain_mut(|finding| {
        let is_later = |other: &&Finding| finding.place.order(&other.place) != Order::After;
        if finding.kind == Kind::Symptom && !finding.found.lines.is_empty() {
            let is_firm = |success: &&Finding| success.confidence > Confidence::Possible;
            let success =
                successes.iter().filter(is_firm).find(is_later).filter(|_| !has_ended_badly);
            let is_over =
                success.is_some() || went_on(finding, None) && finding.place.standing.has_resumed;
            if is_over {
                why.note(finding, Reason::WentOn, success);
            }
            return !is_over;
        }
        let is_printed =
            matches!(finding.kind, Kind::Failure | Kind::Generic) && finding.signal.is_none();
        // An error of the script's next command is no sign that the job had been well in between.
        let is_unrelated = |death: &&Finding| {
            death.rule.cause != finding.rule.cause
                && (death.kind == Kind::Stop || death.signal.is_some())
        };
        let later = last_deaths
            .iter()
            .filter(is_later)
            .filter(is_unrelated)
            .find(|death| went_on(finding, Some(death)));
        if let Some(death) = later.filter(|_| is_printed && finding.place.lines.is_some()) {
            why.note(finding, Reason::WentOn, Some(death));
            finding.kind = Kind::Note;
        }
        true
    });
}
