//! Drops the findings that the job survived, and promotes the errors that it died of.

use foldhash::HashSet;

use super::finding::Finding;
use crate::evidence::{Confidence, SignalName};
use crate::rules::Kind;

/// An error counts as the reason for an exit that follows within this many lines,
const LINES_TO_THE_EXIT: u64 = 8;
/// or that came just before it, as output is buffered.
const LINES_FROM_THE_EXIT: u64 = 3;
/// A log "ends there" with at most this many lines to go, if something says that the job failed.
const LINES_TO_THE_END: u64 = 3;
/// How many findings on each side of one are looked at.
const NEIGHBOURS: usize = 64;

/// Takes and gives findings in order of source and position. None of kind `suspect` or `success` is left.
pub fn sift(mut findings: Vec<Finding>) -> Vec<Finding> {
    let notes = findings.iter().filter(|finding| finding.kind == Kind::Note);
    let harmless: HashSet<usize> =
        notes.clone().flat_map(|note| note.found.lines.iter().copied()).collect();
    let harmless_places: HashSet<_> =
        notes.filter_map(|note| Some((note.place.source, note.place.lines?))).collect();
    findings.retain_mut(|finding| {
        if finding.is_handled && finding.kind < Kind::Note {
            if finding.kind > Kind::Suspect || finding.kind == Kind::Generic {
                return false;
            }
            finding.kind = Kind::Suspect;
        }
        let is_weak = matches!(finding.kind, Kind::Suspect | Kind::Symptom);
        let is_harmless = match finding.found.lines.first() {
            Some(line) => harmless.contains(line),
            None => finding
                .place
                .lines
                .is_some_and(|lines| harmless_places.contains(&(finding.place.source, lines))),
        };
        !(is_weak && is_harmless)
    });
    demote_reports_of_symptoms(&mut findings);
    let (mut successes, findings): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|finding| finding.kind == Kind::Success);
    // The last of a rule in each log says all that the others do.
    successes.reverse();
    let mut seen = HashSet::default();
    successes.retain(|success| seen.insert((&success.rule.id, success.place.source)));
    successes.truncate(NEIGHBOURS);
    let findings: Vec<_> = findings
        .into_iter()
        .filter(|finding| !successes.iter().any(|success| is_undone_by(finding, success)))
        .collect();

    let has_ended_badly =
        findings.iter().any(|finding| matches!(finding.kind, Kind::Generic | Kind::Exit));
    let went_on =
        |finding: &Finding| successes.iter().any(|success| !success.place.is_above(&finding.place));
    let sifted = |(at, finding): (usize, &Finding<'_>)| match finding.kind {
        Kind::Suspect => {
            let mut around =
                findings.iter().take(at + NEIGHBOURS).skip(at.saturating_sub(NEIGHBOURS));
            let to_the_end = if has_ended_badly { LINES_TO_THE_END } else { 1 };
            let is_last = finding.place.lines_after.is_none_or(|lines| lines <= to_the_end);
            let is_telling = !finding.is_handled
                && (has_ended_badly || finding.rule.confidence > Confidence::Possible);
            let is_fatal = around
                .any(|end| led_to(finding, end) && (end.kind == Kind::Generic || !went_on(end)));
            (is_fatal || (is_last && is_telling && !went_on(finding))).then_some(Kind::Failure)
        }
        Kind::Symptom if went_on(finding) && !has_ended_badly => None,
        kind => Some(kind),
    };
    let kinds: Vec<Option<Kind>> = findings.iter().enumerate().map(sifted).collect();
    findings
        .into_iter()
        .zip(kinds)
        .filter_map(|(finding, kind)| Some(Finding { kind: kind?, ..finding }))
        .collect()
}

/// An exception whose message is `Connection reset by peer` is a survivor's, however fatal it was.
fn demote_reports_of_symptoms(findings: &mut [Finding]) {
    let symptoms = findings
        .iter()
        .filter(|finding| finding.kind == Kind::Symptom && !finding.found.lines.is_empty());
    let lines: HashSet<_> = symptoms
        .filter_map(|symptom| Some((symptom.place.source, symptom.place.lines?.0)))
        .collect();
    for finding in findings
        .iter_mut()
        .filter(|finding| finding.kind == Kind::Generic && finding.signal.is_none())
    {
        let mut cited = finding.found.facts.iter().flat_map(|fact| &fact.evidence);
        if cited.any(|cited| {
            cited.line.is_some_and(|line| lines.contains(&(cited.source.as_str(), line)))
        }) {
            finding.kind = Kind::Exit;
        }
    }
}

fn is_undone_by(finding: &Finding, success: &Finding) -> bool {
    let is_named = |name: &String| {
        name == "*" || *name == finding.rule.id || Some(name) == finding.rule.cause.as_ref()
    };
    finding.kind != Kind::Note
        && !success.place.is_above(&finding.place)
        && success.rule.explains.iter().any(is_named)
}

fn led_to(error: &Finding, end: &Finding) -> bool {
    if !matches!(end.kind, Kind::Generic | Kind::Symptom | Kind::Exit)
        || !error.may_share_a_process(end)
    {
        return false;
    }
    let distance = error.place.distance(&end.place);
    // A crash with a stack has its own reason, unless the error is inside its report or it is an abort.
    let is_independent = end.has_stack && end.signal != Some(SignalName::Abrt);
    match distance {
        _ if error.is_handled && end.has_stack => false,
        None => error.process.is_some() && error.process == end.process,
        Some(0) => {
            end.kind != Kind::Symptom || end.found.lines.first() != error.found.lines.first()
        }
        Some(_) if end.signal.as_ref().is_some_and(SignalName::is_fault) => false,
        Some(lines) if is_independent || error.is_handled => {
            lines <= LINES_FROM_THE_EXIT && error.place.is_above(&end.place)
        }
        Some(lines) if error.place.is_above(&end.place) => lines <= LINES_TO_THE_EXIT,
        Some(lines) => lines <= LINES_FROM_THE_EXIT && end.kind != Kind::Symptom,
    }
}
