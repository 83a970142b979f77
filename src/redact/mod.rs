//! Replaces user names and hosts in a result, each by the same stand-in wherever it appears.

mod identities;
mod strings;

use anyhow::Result;
use rayon::prelude::*;

use self::identities::{Identities, StandIns};
use crate::evidence::Report;
use crate::triage::Triage;

pub fn report(report: &Report) -> Result<Report> {
    let mut identities = Identities::of_this_run();
    strings::visit(report, &mut |key, text| identities.learn(key, text))?;
    strings::rewritten(report, &StandIns::new(identities))
}

/// Jobs are taken one by one, since the JSON tree of a whole batch would fill the memory.
pub fn triage(triage: &Triage) -> Result<Triage> {
    let overview = triage.without_jobs();
    let mut identities = Identities::of_this_run();
    strings::visit(&overview, &mut |key, text| identities.learn(key, text))?;
    for job in &triage.jobs {
        strings::visit(job, &mut |key, text| identities.learn(key, text))?;
    }
    let stand_ins = StandIns::new(identities);
    let jobs = triage.jobs.par_iter().map(|job| strings::rewritten(job, &stand_ins));
    Ok(Triage { jobs: jobs.collect::<Result<_>>()?, ..strings::rewritten(&overview, &stand_ins)? })
}
