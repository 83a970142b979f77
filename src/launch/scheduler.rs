//! Asks Slurm or PBS for a job's record, where the job runs, and how long it has left.

use std::env;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};

use super::notation::{JobId, clock};
use super::record::JobRecord;
use super::{pbs, slurm, tool};

/// Slurm can come with a `qstat` too, but its ids have no server and no brackets.
pub fn is_of_pbs(id: &JobId) -> bool {
    let may_be_slurms = tool::is_installed("squeue") && !id.job.contains(['.', '[']);
    tool::is_installed("qstat") && !may_be_slurms
}

pub fn record_of(id: &JobId) -> Result<JobRecord> {
    if is_of_pbs(id) {
        return pbs::record(&id.job);
    }
    ensure!(
        tool::is_installed("scontrol"),
        "--job needs Slurm's scontrol or PBS's qstat, and PATH has neither; name the job's files instead"
    );
    slurm::record(&id.job)
}

/// The id that the job's processes know it by, which differs for a member of an array, and its nodes.
pub fn slurm_job(id: &str) -> Result<(String, Vec<String>)> {
    let rows = tool::ask("squeue", &["--noheader", &format!("--jobs={id}"), "--format=%A %T %N"])
        .with_context(|| {
        format!("cannot ask Slurm about job {id} (for another scheduler, pass --launcher)")
    })?;
    // An array's last member has the array's own id, which squeue takes to mean them all.
    let own = rows.iter().find(|row| row.split(' ').next() == Some(id));
    let row = match (own, &rows[..]) {
        (Some(row), _) | (None, [row]) => row,
        (None, []) => bail!("job {id} is not running"),
        (None, _) => bail!("{id} stands for {} jobs; name one, as squeue prints it", rows.len()),
    };
    let mut fields = row.split(' ');
    let [job, state, nodes] = std::array::from_fn(|_| fields.next().unwrap_or_default());
    ensure!(state == "RUNNING", "job {id} is not running: it is {state}");
    Ok((job.into(), tool::ask("scontrol", &["show", "hostnames", nodes])?))
}

/// The nodes of the job that we are in, as far as the environment tells.
pub fn own_nodes() -> Vec<String> {
    let of_slurm = || {
        tool::ask("scontrol", &["show", "hostnames", &env::var("SLURM_JOB_NODELIST").ok()?]).ok()
    };
    let mut nodes: Vec<String> = pbs::own_places().or_else(of_slurm).unwrap_or_default();
    nodes.sort();
    nodes.dedup();
    nodes
}

/// Of the job that we are in, which was running at `started`. The scheduler is asked first, since a
/// limit can be raised.
pub fn time_left(started: Instant) -> Option<Duration> {
    if let Ok(id) = env::var("SLURM_JOB_ID") {
        let jobs = format!("--jobs={id}");
        let Ok(rows) = tool::ask("squeue", &["--noheader", &jobs, "--format=%A %L"]) else {
            let end = Duration::from_secs(env::var("SLURM_JOB_END_TIME").ok()?.parse().ok()?);
            return end.checked_sub(SystemTime::now().duration_since(UNIX_EPOCH).ok()?);
        };
        return rows.iter().find_map(|row| clock(row.strip_prefix(&id)?.strip_prefix(' ')?));
    }
    pbs::time_left(started)
}
