//! Decides which of the errors that a program could survive it in fact died of: reads the ending,
//! then walks back.

use foldhash::HashMap;

use super::fate::went_on;
use super::finding::Finding;
use super::place::{Order, Place};
use super::why::{Reason, Why};
use crate::evidence::Confidence;
use crate::rules::{Gravity, Kind, RuleSet};

/// The reports of one death lie this close, where nothing else ties them.
const LINES_OF_ONE_REPORT: u64 = 3;
/// In a job with a death that gives its own reason, a bare exit looks back only this far.
const LINES_BEFORE_A_BARE_EXIT: u64 = 8;
/// Start-up noise is followed by no work in a file that holds only errors, so what leads to a crash
/// must also stand this close to it.
const LINES_BEFORE_A_CRASH: u64 = 20;
/// The ends that are asked what leads to them: the first few of each log, and of the job.
const ENDS_OF_A_LOG: usize = 4;
const ENDS_OF_A_JOB: usize = 64;

/// How many ordinary lines may follow an error that the job's end is put down to. A program prints
/// its usage or its timings after an error, and a script goes on with its next commands.
fn reach(gravity: Gravity) -> u64 {
    match gravity {
        Gravity::Complaint => 4,
        Gravity::Error => 30,
        Gravity::Fatal => 200,
    }
}

/// So many ordinary lines are no more than the rest of a message.
const LINES_OF_A_MESSAGE: u64 = 8;

/// One error block or line, with all that rules say of it.
struct Error<'a> {
    findings: Vec<Finding<'a>>,
    gravity: Gravity,
    verdict: Option<Verdict>,
}

/// The job died of an error.
#[derive(Clone, Copy)]
struct Verdict {
    /// The index of the end that is another report of the same death.
    end: Option<usize>,
    confidence: Confidence,
}

impl<'a> Error<'a> {
    fn first(&self) -> &Finding<'a> {
        &self.findings[0]
    }

    fn place(&self) -> &Place<'a> {
        &self.first().place
    }

    fn is_known(&self) -> bool {
        self.findings.iter().any(|finding| finding.kind == Kind::Suspect)
    }

    /// One rule knows both.
    fn is_like(&self, other: &Error) -> bool {
        let mut known = self.findings.iter().filter(|it| it.kind == Kind::Suspect);
        known.any(|ours| other.findings.iter().any(|theirs| ours.rule.id == theirs.rule.id))
    }

    fn yields(&self) -> bool {
        self.place().block.is_some_and(|block| block.yields)
    }

    /// Little work was done between it and the end, or after it if the end is in another file.
    fn reaches(&self, end: &Finding) -> bool {
        self.place().progress_until(&end.place) <= self.reach()
            && self.first().may_share_a_process(end)
    }

    fn reach(&self) -> u64 {
        let Place { standing, is_handled, .. } = self.place();
        let is_named = |it: &Finding| it.is_firm() && !it.rule.when.asks_of_a_block();
        match self.gravity {
            _ if *is_handled || standing.is_habitual => reach(Gravity::Complaint),
            Gravity::Error if standing.has_resumed => LINES_OF_A_MESSAGE,
            Gravity::Error if self.findings.iter().any(is_named) => 2 * reach(Gravity::Error),
            gravity => reach(gravity),
        }
    }

    fn accept(&mut self, end: Option<usize>, confidence: Confidence) {
        self.verdict.get_or_insert(Verdict { end, confidence });
    }
}

/// Takes and gives findings in order of source and position. No `suspect` is left, and a `message`
/// only if the job died of it.
pub fn settle<'a>(
    findings: Vec<Finding<'a>>,
    successes: &[Finding<'a>],
    rules: &RuleSet,
    why: &mut Why<'a>,
) -> Vec<Finding<'a>> {
    let (weak, rest): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|it| it.kind.is_survivable());
    let (mut ends, mut kept): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|it| it.kind.is_trouble());
    let mut errors = gather(weak);

    accept_parts_of_reports(&mut errors, &ends, why);
    accept_fatal(&mut errors, &ends, successes);
    explain_a_bare_end(&mut errors, &ends);
    if ends.iter().all(|end| end.kind == Kind::Symptom)
        && errors.iter().all(|it| it.verdict.is_none())
    {
        accept_last_words(&mut errors, successes);
    }
    accept_what_leads_to_an_end(&mut errors, &ends, rules);

    let has_failed = !ends.is_empty() || errors.iter().any(|error| error.verdict.is_some());
    for error in errors {
        let is_known = error.is_known();
        for mut finding in error.findings {
            let Some(Verdict { end, confidence }) = error.verdict else {
                let reason = match has_failed {
                    _ if finding.place.standing.after > reach(error.gravity) => Reason::WentOn,
                    true => Reason::EndedOtherwise,
                    false => Reason::NotTheEnd,
                };
                why.note(&finding, reason, None);
                continue;
            };
            match finding.kind {
                Kind::Message if is_known => {
                    why.note(&finding, Reason::SaysLess, None);
                    continue;
                }
                Kind::Suspect => finding.kind = Kind::Failure,
                _ => {}
            }
            finding.confidence = finding.confidence.min(confidence);
            finding.tie = end;
            end.into_iter().for_each(|end| ends[end].tie = Some(end));
            kept.push(finding);
        }
    }
    kept.append(&mut ends);
    kept.sort_by_key(|finding| (finding.place.source, finding.place.position()));
    kept
}

fn gather(findings: Vec<Finding>) -> Vec<Error> {
    let mut errors = Vec::<Error>::new();
    for finding in findings {
        let gravity = finding.gravity();
        match errors.last_mut().filter(|last| last.place().is_beside(&finding.place)) {
            Some(last) => {
                last.gravity = last.gravity.max(gravity);
                last.findings.push(finding);
            }
            None => errors.push(Error { findings: vec![finding], gravity, verdict: None }),
        }
    }
    errors
}

/// An error that a rule knows, inside the report of a death, says what that death was about. A line
/// that a rule for deaths knows needs no quoting.
fn accept_parts_of_reports<'a>(
    errors: &mut Vec<Error<'a>>,
    ends: &[Finding<'a>],
    why: &mut Why<'a>,
) {
    let mut by_line = HashMap::default();
    let mut by_process = HashMap::default();
    for (index, end) in ends.iter().enumerate().rev() {
        by_line.extend(end.found.lines.iter().map(|line| (*line, index)));
        by_process.extend(end.process.filter(|_| end.kind == Kind::Generic).map(|it| (it, index)));
    }
    errors.retain_mut(|error| {
        let place = *error.place();
        let start = ends.partition_point(|end| {
            (end.place.source, end.place.lines)
                < (place.source, place.lines.map(|(first, _)| (first, 0)))
        });
        let mut near = ends.iter().enumerate().skip(start).take(ENDS_OF_A_LOG);
        let beside = near.find(|(_, end)| end.place.is_beside(&place)).map(|(index, _)| index);
        let cited = error
            .findings
            .iter()
            .flat_map(|it| &it.found.lines)
            .find_map(|it| by_line.get(it).copied());
        let around = error.first().process.and_then(|process| by_process.get(&process).copied());
        let around =
            around.filter(|end| ends[*end].place.distance(&place).is_none_or(|lines| lines == 0));
        let Some(index) = around.or(cited).or(beside) else { return true };
        let end = &ends[index];
        if cited.is_some() {
            // A guess from a message's words adds nothing to a rule that knows the line.
            error.findings.retain(|it| {
                let is_guess = !it.is_firm() || it.rule.cause == end.rule.cause;
                let is_dropped =
                    it.kind == Kind::Suspect && it.rule.when.asks_of_a_block() && is_guess;
                if is_dropped {
                    why.note(it, Reason::SaysLess, Some(end));
                }
                !is_dropped
            });
        }
        if end.kind != Kind::Symptom && error.is_known() {
            error.accept(Some(index), Confidence::Certain);
        } else if !end.is_mute() || cited.is_some() {
            error.findings.iter().for_each(|it| why.note(it, Reason::SaysLess, Some(end)));
            return false;
        }
        true
    });
}

/// A program that says it cannot go on is believed, unless the job is then seen to.
fn accept_fatal(errors: &mut [Error], ends: &[Finding], successes: &[Finding]) {
    let is_fatal = |error: &Error| error.gravity == Gravity::Fatal && !error.place().is_handled;
    for error in errors.iter_mut() {
        let is_survived = || match ends.is_empty() {
            _ if !went_on(error.first(), None) => false,
            true => {
                error.place().standing.has_resumed || successes.iter().any(|it| clears(it, error))
            }
            false => !ends.iter().take(ENDS_OF_A_JOB).any(|end| error.reaches(end)),
        };
        if is_fatal(error) && !is_survived() {
            error.accept(None, Confidence::Certain);
        }
    }
    let mut firsts: Vec<usize> = (0..errors.len())
        .filter(|at| is_fatal(&errors[*at]) && errors[*at].verdict.is_some())
        .collect();
    firsts.dedup_by_key(|at| errors[*at].place().source);
    for first in firsts {
        let start = start_of_cascade(errors, first);
        errors[start].accept(None, Confidence::Certain);
    }
}

/// The first ends of each log, by index.
fn first_ends<'e, 'a>(ends: &'e [Finding<'a>]) -> impl Iterator<Item = (usize, &'e Finding<'a>)> {
    let is_early = |(at, end): &(usize, &Finding)| {
        at.checked_sub(ENDS_OF_A_LOG).is_none_or(|at| ends[at].place.source != end.place.source)
    };
    ends.iter().enumerate().filter(is_early).take(ENDS_OF_A_JOB)
}

fn accept_what_leads_to_an_end(errors: &mut [Error], ends: &[Finding], rules: &RuleSet) {
    let accepted = errors.iter().filter(|error| error.verdict.is_some());
    let accepted: Vec<Finding> =
        accepted.flat_map(|it| it.findings.clone()).take(ENDS_OF_A_JOB).collect();
    let ends: Vec<&Finding> = first_ends(ends).map(|(_, end)| end).chain(&accepted).collect();
    let leads_to = |error: &Error, end: &Finding| {
        let is_near = |most| error.place().distance(&end.place).is_none_or(|lines| lines <= most);
        let is_named = |it: &Finding| {
            it.leads_to(end, rules)
                || end.rule.is_among(&it.rule.explains) && is_near(LINES_BEFORE_A_BARE_EXIT)
        };
        let is_in_time = match error.place().order(&end.place) {
            Order::Before => end.kind != Kind::Generic || is_near(LINES_BEFORE_A_CRASH),
            Order::Unknown => error.gravity > Gravity::Complaint,
            Order::After => false,
        };
        is_in_time && error.reaches(end) && error.findings.iter().any(is_named)
    };
    for error in errors.iter_mut().filter(|error| !error.yields()) {
        if ends.iter().any(|end| leads_to(error, end)) {
            error.accept(None, Confidence::Likely);
        }
    }
}

/// An abort or an exit status says only how the job ended, and points back to the reason.
fn explain_a_bare_end(errors: &mut [Error], ends: &[Finding]) {
    let firsts = first_ends(ends).filter(|(at, end)| {
        at.checked_sub(1).is_none_or(|before| ends[before].place.source != end.place.source)
    });
    let is_bare = |(at, end): &(usize, &Finding)| {
        let is_one_report = |other: &&Finding| {
            other.place.is_beside(&end.place)
                || other.process.is_some() && other.process == end.process
        };
        ends.iter().skip(*at).take(ENDS_OF_A_JOB).filter(is_one_report).all(Finding::is_mute)
            && end.is_mute()
    };
    let bare: Vec<(usize, &Finding)> = firsts.filter(is_bare).collect();
    let has_a_reason = ends.iter().any(|end| !end.is_mute() && end.kind != Kind::Stop);
    let is_stopped = ends.iter().any(|end| end.kind == Kind::Stop);
    let is_answered = errors.iter().any(|error| error.verdict.is_some());
    let has_ends = |error: &Error| {
        ends.binary_search_by_key(&error.place().source, |end| end.place.source).is_ok()
    };

    let above = |error: &Error, end: &Finding| {
        let is_near = error.place().distance(&end.place).is_some_and(|lines| {
            !(has_a_reason || is_answered && error.verdict.is_none())
                || lines <= LINES_BEFORE_A_BARE_EXIT
        });
        let is_sure =
            !has_a_reason || end.kind == Kind::Generic || error.gravity > Gravity::Complaint;
        is_near && is_sure && error.place().position() <= end.place.position() && error.reaches(end)
    };
    let is_open = !(has_a_reason || is_stopped);
    let elsewhere = |error: &Error, end: &Finding| {
        is_open
            && !has_ends(error)
            && error.reaches(end)
            && (error.verdict.is_some() || !is_answered)
    };
    // Buffers can hold a reason back until after the launcher's report.
    let below = |error: &Error, end: &Finding| {
        let is_next =
            error.place().distance(&end.place).is_some_and(|it| it <= LINES_OF_ONE_REPORT);
        let is_last = error.place().standing.after <= LINES_OF_A_MESSAGE;
        let is_loud = error.gravity > Gravity::Complaint && (is_last || error.reaches(end));
        is_open
            && end.kind != Kind::Symptom
            && (end.kind == Kind::Exit || end.place.block.is_none())
            && (error.verdict.is_some() || !is_answered)
            && (is_loud || is_next && end.kind == Kind::Generic)
    };
    let pool = |is_in: &dyn Fn(&Error, &Finding) -> bool| -> Vec<(usize, usize)> {
        let with_end = |(at, error)| Some((at, bare.iter().find(|(_, end)| is_in(error, end))?.0));
        errors.iter().enumerate().filter_map(with_end).collect()
    };
    let near = pool(&|error, end| above(error, end) || elsewhere(error, end));
    let near = if near.is_empty() { pool(&below) } else { near };
    let gravest =
        near.iter().rev().max_by_key(|(at, _)| (errors[*at].gravity, has_ends(&errors[*at])));
    if let Some(&(at, end)) = gravest {
        let start = start_of_cascade(errors, at);
        errors[start].verdict = Some(Verdict { end: Some(end), confidence: Confidence::Certain });
        return;
    }
    // A program can take long to shut down, but not longer than it worked, and it does not then take
    // up its work again.
    let is_left = |error: &Error, _: &Finding| {
        let standing = error.place().standing;
        let is_over = standing.after > standing.before
            || standing.has_resumed
            || standing.is_habitual
            || error.place().is_handled;
        is_open
            && !is_answered
            && error.place().block.is_some_and(|it| it.gravity > Gravity::Complaint)
            && !is_over
    };
    if let Some(&(at, end)) = pool(&is_left).last() {
        let start = start_of_cascade(errors, at);
        errors[start].accept(Some(end), Confidence::Possible);
    }
}

/// With no sign of how the job ended, an error counts if a log ends on it and nothing says that the
/// work was finished.
fn accept_last_words(errors: &mut [Error], successes: &[Finding]) {
    let is_last = |error: &Error| {
        let place = error.place();
        let is_weak =
            place.is_handled || place.standing.is_habitual || error.gravity == Gravity::Complaint;
        let is_noise =
            place.is_aside || place.standing.is_habitual && error.gravity == Gravity::Complaint;
        let reach = if is_weak { 0 } else { error.reach().min(reach(error.gravity)) };
        !is_noise && place.standing.after <= reach && !successes.iter().any(|it| clears(it, error))
    };
    let last = errors.iter().enumerate().filter(|(_, error)| is_last(error));
    if let Some((at, error)) = last.max_by_key(|(_, error)| error.gravity) {
        let is_loud = error.gravity > Gravity::Complaint
            && error.place().standing.after <= LINES_OF_A_MESSAGE;
        let start = start_of_cascade(errors, at);
        errors[start].accept(None, if is_loud { Confidence::Likely } else { Confidence::Possible });
    }
}

/// Whether a success shows that the job got past an error. A script's own last word does not
/// outweigh a program's error, since scripts go on after a command that fails.
fn clears(success: &Finding, error: &Error) -> bool {
    let is_earlier = success.place.order(error.place()) == Order::Before;
    match success.confidence {
        Confidence::Certain if success.place.is_aside || success.found.lines.is_empty() => true,
        Confidence::Possible => {
            !is_earlier
                && (error.gravity == Gravity::Complaint
                    || error.place().standing.is_habitual
                    || error.place().standing.after > LINES_OF_ONE_REPORT)
        }
        _ => !is_earlier,
    }
}

/// One error often brings others, each from a caller or from the script's next command. Gives the
/// index of the first that does more than announce the next.
fn start_of_cascade(errors: &[Error], mut at: usize) -> usize {
    while let Some(earlier) = at.checked_sub(1).map(|before| &errors[before]) {
        let (place, next) = (earlier.place(), errors[at].place());
        let Some(lines) = place.distance(next) else { break };
        let is_over = place.standing.has_resumed && place.progress_until(next) > 0
            || place.is_aside
            || place.standing.is_habitual;
        let is_close = match earlier.gravity {
            Gravity::Complaint if errors[at].is_known() && !earlier.is_known() => false,
            Gravity::Complaint => lines <= LINES_OF_ONE_REPORT && place.progress_until(next) == 0,
            _ if earlier.is_like(&errors[at]) => {
                place.progress_until(next) <= reach(Gravity::Error)
            }
            _ if place.is_handled => lines <= LINES_OF_ONE_REPORT,
            _ => place.progress_until(next) <= LINES_OF_A_MESSAGE,
        };
        if is_over || !is_close {
            break;
        }
        at -= 1;
    }
    while let Some(next) = errors.get(at + 1).filter(|_| errors[at].yields()) {
        let (place, next) = (errors[at].place(), next.place());
        if place.distance(next).is_none() || place.progress_until(next) > reach(Gravity::Error) {
            break;
        }
        at += 1;
    }
    at
}
