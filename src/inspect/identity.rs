//! Who a process is in its job, from the few environment variables that may reach a report.

use std::collections::BTreeMap;

use crate::evidence::{Host, Process};
use crate::rules::Launchers;

const SLURM_RANK: &str = "SLURM_PROCID";
const SLURM_NODE: &str = "SLURMD_NODENAME";
const OTHERS: &[&str] = &[SLURM_NODE, "OMP_NUM_THREADS", "OMP_STACKSIZE", Process::WATCH_VARIABLE];

/// Fills in the environment, and whichever of rank, job size, job id and host are still unknown.
/// `environment` is `NAME=value` entries, each ended by a zero byte.
pub fn identify(process: &mut Process, environment: &[u8], launchers: &Launchers) {
    let variables = allowed(environment, launchers);
    let value = &|name: &str| variables.get(name).cloned();
    let launcher = launchers.innermost(value);
    let rank = launcher.and_then(|launcher| launcher.rank(value));
    // Another launcher may hand its first node's name to every rank. `HOSTNAME` is the login node's.
    let is_slurms_own = rank.is_none_or(|rank| value(SLURM_RANK) == Some(rank.to_string()));
    let host = launchers.host(value).or(value(SLURM_NODE).filter(|_| is_slurms_own));
    process.rank = process.rank.or(rank);
    process.job_size = process.job_size.or(launcher.and_then(|launcher| launcher.size(value)));
    process.job_id = process.job_id.take().or(launchers.job_ids(value).into_iter().next());
    process.host = process.host.take().or(host.map(Host::from));
    process.environment = variables;
}

fn allowed(environment: &[u8], launchers: &Launchers) -> BTreeMap<String, String> {
    let names: Vec<&str> =
        launchers.variable_names().chain([Process::PRELOAD_VARIABLES, OTHERS].concat()).collect();
    let mut variables = BTreeMap::new();
    for entry in environment.split(|byte| *byte == 0) {
        let (name, value) = entry.split_at(memchr::memchr(b'=', entry).unwrap_or_default());
        if let Some(name) = names.iter().find(|allowed| allowed.as_bytes() == name) {
            let value = || String::from_utf8_lossy(value.get(1..).unwrap_or_default()).into_owned();
            variables.entry(name.to_string()).or_insert_with(value);
        }
    }
    variables
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identified(variables: &str) -> Process {
        let mut process = Process::default();
        let launchers = crate::rules::load(&[]).unwrap().launchers;
        identify(&mut process, variables.replace(' ', "\0").as_bytes(), &launchers);
        process
    }

    #[test]
    fn the_innermost_launcher_gives_the_rank() {
        let process = identified(
            "SLURM_PROCID=1 SLURM_STEP_ID=0 SLURM_NTASKS=2 SLURMD_NODENAME=cn1 SLURM_JOB_ID=77 PMIX_RANK=1 PMI_RANK=3 PMI_SIZE=4",
        );
        assert_eq!((process.rank, process.job_size), (Some(3), Some(4)));
        assert_eq!((process.job_id.as_deref(), process.host), (Some("77"), None));
    }

    #[test]
    fn a_task_of_srun_has_a_rank_and_the_batch_script_has_none() {
        let task = identified("SLURM_PROCID=5 SLURM_STEP_ID=0 SLURMD_NODENAME=cn2");
        assert_eq!((task.rank, task.host.as_deref()), (Some(5), Some("cn2")));
        assert_eq!(identified("SLURM_PROCID=0 SLURM_JOB_ID=77 RANK=4").rank, None);
    }

    #[test]
    fn only_listed_variables_are_kept() {
        let process =
            identified("API_TOKEN=secret LD_PRELOAD=/opt/libtrace.so:libio.so PMI_RANK_KEY=secret");
        assert_eq!(Vec::from_iter(process.environment.keys()), ["LD_PRELOAD"]);
    }
}
