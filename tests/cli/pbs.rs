//! `snapshot --job` and `watch` under the stand-ins for OpenPBS and Torque in `pbs/`.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::run::{Outcome, hpcdiag, project, root_cause};
use crate::running::{Running, built};
use crate::snapshot::job;
use crate::watch::{QUICKLY, saved, watch};

fn on_login_node<'a>(command: &'a mut Command, folder: &Path, flavour: &str) -> &'a mut Command {
    let path = format!("{}:{}", project("tests/cli/pbs").display(), std::env::var("PATH").unwrap());
    command.env_remove("SLURM_JOB_ID").env_remove("PBS_JOBID").env_remove("PBS_O_WORKDIR");
    command.env("PATH", path).env("HOME", folder).env("FLAVOUR", flavour).env("LEFT", "3000")
}

/// Of two places on each of two other hosts.
fn in_job<'a>(command: &'a mut Command, folder: &Path, flavour: &str, id: &str) -> &'a mut Command {
    fs::write(folder.join("nodes"), "far\nfar\nfarther\nfarther\n").unwrap();
    on_login_node(command, folder, flavour)
        .env("PBS_NODEFILE", folder.join("nodes"))
        .envs([("PBS_JOBID", &*format!("{id}.server")), ("PBS_ENVIRONMENT", "PBS_BATCH")])
}

/// Each host was reached once, and nothing is left in the job's output or its folder.
fn assert_clean_visit(folder: &Path) {
    let reached = fs::read_to_string(folder.join("reached")).unwrap();
    let mut hosts = Vec::from_iter(reached.lines());
    hosts.sort();
    assert_eq!(hosts, ["far", "farther"]);
    fs::remove_file(folder.join("reached")).unwrap();
    assert_eq!(fs::read_to_string(folder.join("job.out")).unwrap_or_default(), "");
    let mut entries = fs::read_dir(folder).unwrap().flatten();
    assert!(!entries.any(|it| it.file_name().to_string_lossy().starts_with(".hpcdiag")));
}

#[test]
fn snapshot_finds_its_own_way_to_the_nodes_from_inside_and_outside_the_job() {
    let (folder, id) = (built("ranks"), format!("8{}", std::process::id()));
    let (folder, whole_id) = (folder.path(), format!("{id}.server"));
    let _ranks = job(folder, &id, 2, &["waits", "reads"]);
    let snapshot = |id: &str, more: &[&str]| {
        hpcdiag(folder, &[&["snapshot", "--interval", "50ms", "--job", id], more].concat())
    };
    let check = |command: &mut Command| {
        let outcome: Outcome = command.output().unwrap().into();
        assert!(outcome.stdout.starts_with("The job waits for rank 1"), "{}", outcome.stderr);
        assert_clean_visit(folder);
    };
    check(in_job(&mut snapshot(&id, &[]), folder, "openpbs", &id));
    check(in_job(&mut snapshot(&id, &["--launcher", "pbsdsh -u"]), folder, "torque", &id));
    check(on_login_node(&mut snapshot(&whole_id, &[]), folder, "openpbs"));
    let mut queued = snapshot(&whole_id, &[]);
    on_login_node(&mut queued, folder, "torque").env("STATE", "Q");
    assert!(Outcome::from(queued.output().unwrap()).stderr.contains("not running: its state is Q"));
}

#[test]
fn watch_reaches_the_nodes_before_the_time_limit_however_old_the_count_of_time_used() {
    for flavour in ["openpbs", "torque", "unreachable"] {
        let (folder, id) = (built("ranks"), format!("9{}", std::process::id()));
        let mut command =
            watch(folder.path(), &QUICKLY, "PMI_RANK=0 PMI_SIZE=1 exec ./ranks reads");
        in_job(&mut command, folder.path(), flavour, &id).stderr(Stdio::null());
        // The job began nearly an hour before `watch` did.
        let began = std::time::SystemTime::now() - std::time::Duration::from_secs(3597);
        fs::File::open(folder.path().join("nodes")).unwrap().set_modified(began).unwrap();
        let job = Running::start(command.envs([("LEFT", "1"), ("PBS_WALLTIME", "3600")]));
        let report = saved(folder.path());
        assert!(root_cause(&report).is_null() && report["processes"][0]["rank"] == 0, "{flavour}");
        assert_clean_visit(folder.path());
        drop(job);
    }
}
