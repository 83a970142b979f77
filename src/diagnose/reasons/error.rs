//! An error that a program could survive, and how far from the job's end it may stand.

use crate::diagnose::finding::Finding;
use crate::diagnose::place::Place;
use crate::evidence::Confidence;
use crate::rules::{Gravity, Kind};

/// The reports of one death lie this close, where nothing else ties them.
pub const LINES_OF_ONE_REPORT: u64 = 3;
/// So many ordinary lines are no more than the rest of a message.
pub const LINES_OF_A_MESSAGE: u64 = 8;

/// How many ordinary lines may follow an error that the job's end is put down to. A program prints
/// its usage or its timings after an error, and a script goes on with its next commands.
pub fn reach(gravity: Gravity) -> u64 {
    match gravity {
        Gravity::Complaint => 4,
        Gravity::Error => 30,
        Gravity::Fatal => 200,
    }
}

/// One error block or line, with all that rules say of it.
pub struct Error<'a> {
    pub findings: Vec<Finding<'a>>,
    pub gravity: Gravity,
    pub verdict: Option<Verdict>,
}

/// The job died of an error.
#[derive(Clone, Copy)]
pub struct Verdict {
    /// The index of the end that is another report of the same death.
    pub end: Option<usize>,
    pub confidence: Confidence,
}

impl<'a> Error<'a> {
    pub fn first(&self) -> &Finding<'a> {
        &self.findings[0]
    }

    pub fn place(&self) -> &Place<'a> {
        &self.first().place
    }

    pub fn is_known(&self) -> bool {
        self.findings.iter().any(|finding| finding.kind == Kind::Suspect)
    }

    /// One rule knows both.
    pub fn is_like(&self, other: &Error) -> bool {
        let mut known = self.findings.iter().filter(|it| it.kind == Kind::Suspect);
        known.any(|ours| other.findings.iter().any(|theirs| ours.rule.id == theirs.rule.id))
    }

    pub fn is_an_exception(&self) -> bool {
        self.findings.iter().any(|finding| finding.found.values.contains_key("type"))
    }

    pub fn yields(&self) -> bool {
        self.place().block.is_some_and(|block| block.yields)
    }

    /// Little work was done between it and the end, or after it if the end is in another file.
    pub fn reaches(&self, end: &Finding) -> bool {
        self.place().progress_until(&end.place) <= self.reach()
            && self.first().may_share_a_process(end)
    }

    pub fn reach(&self) -> u64 {
        let Place { standing, is_handled, .. } = self.place();
        let is_named = |it: &Finding| it.is_firm() && !it.rule.when.asks_of_a_block();
        match self.gravity {
            _ if *is_handled || standing.is_habitual => reach(Gravity::Complaint),
            Gravity::Error if standing.has_resumed => LINES_OF_A_MESSAGE,
            Gravity::Error if self.findings.iter().any(is_named) => 2 * reach(Gravity::Error),
            gravity => reach(gravity),
        }
    }

    pub fn accept(&mut self, end: Option<usize>, confidence: Confidence) {
        self.verdict.get_or_insert(Verdict { end, confidence });
    }
}

pub fn gather(findings: Vec<Finding>) -> Vec<Error> {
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
