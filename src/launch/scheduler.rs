//! Asks Slurm or PBS where a job runs and how long it has left.

use std::env;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};

use super::tool;
use crate::input::open_regular;
use crate::units;

const LONGEST_NODE_FILE: u64 = 64 << 20;

/// `123`, Slurm's `123.4` (a step) and `123_4` (of an array), or PBS's `123[4].server`.
#[derive(Clone, Debug)]
pub struct JobId {
    pub job: String,
    pub step: Option<String>,
}

impl FromStr for JobId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = |letter: char| letter.is_alphanumeric() || "._-+[]@".contains(letter);
        if !text.starts_with(char::is_alphanumeric) || !text.chars().all(is_plain) {
            return Err("a job id looks like 54442, 54442.0, 54442_7 or 123.server");
        }
        Ok(match text.split_once('.').filter(|(_, step)| step.parse::<u32>().is_ok()) {
            Some((job, step)) => JobId { job: job.into(), step: Some(step.into()) },
            None => JobId { job: text.into(), step: None },
        })
    }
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
    let of_pbs = || {
        let file = open_regular(Path::new(&env::var_os("PBS_NODEFILE")?)).ok()?;
        let text = std::io::read_to_string(file.take(LONGEST_NODE_FILE)).ok()?;
        Some(text.split_whitespace().map(Into::into).collect())
    };
    let of_slurm = || {
        tool::ask("scontrol", &["show", "hostnames", &env::var("SLURM_JOB_NODELIST").ok()?]).ok()
    };
    let mut nodes: Vec<String> = of_pbs().or_else(of_slurm).unwrap_or_default();
    nodes.sort();
    nodes.dedup();
    nodes
}

/// Of the job that we are in. The scheduler is asked first, since a limit can be raised.
pub fn time_left() -> Option<Duration> {
    if let Ok(id) = env::var("SLURM_JOB_ID") {
        let jobs = format!("--jobs={id}");
        let Ok(rows) = tool::ask("squeue", &["--noheader", &jobs, "--format=%A %L"]) else {
            let end = Duration::from_secs(env::var("SLURM_JOB_END_TIME").ok()?.parse().ok()?);
            return end.checked_sub(SystemTime::now().duration_since(UNIX_EPOCH).ok()?);
        };
        return rows.iter().find_map(|row| clock(row.strip_prefix(&id)?.strip_prefix(' ')?));
    }
    let id: JobId = env::var("PBS_JOBID").ok()?.parse().ok()?;
    let rows = tool::ask("qstat", &["-f", &id.job]).unwrap_or_default();
    let value =
        |key: &str| rows.iter().find_map(|row| clock(row.strip_prefix(key)?.strip_prefix(" = ")?));
    let of_torque = || clock(&env::var("PBS_WALLTIME").ok()?);
    let limit = value("Resource_List.walltime").or_else(of_torque)?;
    Some(limit.saturating_sub(value("resources_used.walltime").unwrap_or_default()))
}

/// The bound keeps a deadline from overflowing.
fn clock(text: &str) -> Option<Duration> {
    units::seconds(text).filter(|seconds| *seconds <= u32::MAX.into()).map(Duration::from_secs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_of_both_schedulers_are_read() {
        let seconds = ["0:59", "100:00:01", "2-00:01:00", "UNLIMITED"]
            .map(|text| Some(clock(text)?.as_secs()));
        assert_eq!(seconds, [Some(59), Some(360_001), Some(172_860), None]);
    }

    #[test]
    fn a_step_is_told_from_a_server_and_options_are_no_ids() {
        assert_eq!("54442.3".parse::<JobId>().unwrap().step.as_deref(), Some("3"));
        assert_eq!("123[4].pbs01".parse::<JobId>().unwrap().job, "123[4].pbs01");
        assert!(
            ["", "--all", "1;true", "$(id)", "1,2"].iter().all(|id| id.parse::<JobId>().is_err())
        );
    }
}
