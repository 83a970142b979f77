//! Replaces user names and hosts in a result, each by the same stand-in wherever it appears, and
//! masks secrets and addresses.

mod identities;
mod strings;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::identities::{Identities, StandIns};
use crate::evidence::Report;
use crate::triage::Triage;

pub fn report(report: &Report) -> Result<Report> {
    let mut rest = report.clone();
    let processes = std::mem::take(&mut rest.evidence.processes);
    let (mut rest, processes) = in_parts(&rest, &processes)?;
    rest.evidence.processes = processes;
    Ok(rest)
}

pub fn triage(triage: &Triage) -> Result<Triage> {
    let (overview, jobs) = in_parts(&triage.without_jobs(), &triage.jobs)?;
    Ok(Triage { jobs, ..overview })
}

/// The parts are taken one by one, since the JSON tree of the whole would fill the memory.
fn in_parts<Rest, Part>(rest: &Rest, parts: &[Part]) -> Result<(Rest, Vec<Part>)>
where
    Rest: Serialize + DeserializeOwned,
    Part: Serialize + DeserializeOwned + Send + Sync,
{
    let mut identities = Identities::of_this_run();
    strings::visit(rest, &mut |key, text| identities.learn(key, text))?;
    for part in parts {
        strings::visit(part, &mut |key, text| identities.learn(key, text))?;
    }
    let stand_ins = StandIns::new(identities)?;
    let parts = parts.par_iter().map(|part| strings::rewritten(part, &stand_ins));
    Ok((strings::rewritten(rest, &stand_ins)?, parts.collect::<Result<_>>()?))
}
