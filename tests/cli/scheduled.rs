//! `hpcdiag --job` under stand-ins that print set answers. `tests/slurm.rs` has the real Slurm.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::Value;
use tempfile::TempDir;

use crate::run::{Outcome, folder_with, hpcdiag, parsed, project, root_cause};

const NO_SPACE: &str = "step 1\nOSError: [Errno 28] No space left on device\n";
const UNKNOWN_TO_SLURM: &str = "error: slurm_load_jobs error: Invalid job id specified";

/// Each answer is a program, a part of its arguments, and what it prints; `HERE` stands for the folder.
fn cluster(answers: &[[&str; 3]], files: &[(&str, &str)]) -> TempDir {
    let folder = folder_with(files);
    let bin = folder.path().join(".bin");
    fs::create_dir(&bin).unwrap();
    for (number, [program, part, answer]) in answers.iter().enumerate() {
        let answer = answer.replace("HERE", &folder.path().to_string_lossy());
        fs::write(bin.join(format!("{program}.{number}")), format!("{part}\n{answer}\n")).unwrap();
        if !bin.join(program).exists() {
            symlink(project("tests/cli/programs/answer.sh"), bin.join(program)).unwrap();
        }
    }
    folder
}

fn ask(folder: &Path, arguments: &[&str]) -> Outcome {
    let mut command = hpcdiag(folder, &[&["--job"], arguments].concat());
    command.env("PATH", folder.join(".bin")).output().unwrap().into()
}

fn report(folder: &Path, id: &str) -> Value {
    let outcome = ask(folder, &[id, "--format", "json"]);
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
    parsed(&outcome.stdout)
}

fn all<'a>(report: &'a Value, list: &str, field: &str) -> Vec<&'a str> {
    report[list].as_array().unwrap().iter().map(|it| it[field].as_str().unwrap()).collect()
}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs()
}

fn of_pbs(state: &str, more: &str) -> String {
    format!(
        "Job Id: 77.head\n    job_state = {state}\n    Error_Path = login:HERE/sim.e\n\t77\n    Output_Path = login:HERE/sim.o77\n    \
         Variable_List = TOKEN=hunter2,PBS_O_WORKDIR=HERE,A=b\n    Resource_List.walltime = 01:00:00\n{more}"
    )
}

#[test]
fn a_finished_job_of_openpbs_or_torque_is_read_without_its_environment() {
    let openpbs = of_pbs("F", "    resources_used.walltime = 01:00:41\n    Exit_status = -29");
    let torque = of_pbs("C", "    resources_used.walltime = 01:00:41\n    exit_status = -11");
    let has_finished =
        "error: qstat: 77.head Job has finished, use -x or -H to obtain historical job information";
    for answers in [
        &[["qstat", "-x", &openpbs], ["qstat", "-f", has_finished]][..],
        &[["qstat", "-f", &torque]],
    ] {
        let folder = cluster(
            answers,
            &[("sim.e77", "step 1\n"), ("sim.o77", "start\n"), ("sim.e777", NO_SPACE)],
        );
        let report = report(folder.path(), "77.head");
        assert_eq!(root_cause(&report)["cause"], "walltime");
        assert_eq!(all(&report, "logs", "source"), ["qstat", "sim.e77", "sim.o77"]);
        assert!(!report.to_string().contains("hunter2"));
    }
}

#[test]
fn a_job_that_runs_waits_or_is_forgotten_says_so() {
    let running = cluster(&[["qstat", "", &of_pbs("R", "")]], &[]);
    let outcome = ask(running.path(), &["77"]);
    assert!(
        outcome.stdout.starts_with("No failure so far: the job is still running"),
        "{}",
        outcome.stdout
    );
    assert!(outcome.stdout.contains("`hpcdiag snapshot --job 77`"));
    let no_accounting = "error: Slurm accounting storage is disabled";
    for (answers, message) in [
        (&[["qstat", "", &*of_pbs("Q", "")]][..], "job 77 is waiting to start"),
        (&[["qstat", "", "error: qstat: Unknown Job Id 77.head"]], "PBS has no record of job 77"),
        (&[["qstat", "", "error: qstat: cannot connect to server"]], "cannot ask PBS about job 77"),
        (
            &[["scontrol", "", UNKNOWN_TO_SLURM], ["sacct", "", no_accounting]],
            "Slurm has no record of job 77",
        ),
        (&[], "PATH has neither"),
    ] {
        let outcome = ask(cluster(answers, &[]).path(), &["77"]);
        assert!(outcome.code == Some(2) && outcome.stderr.contains(message), "{}", outcome.stderr);
    }
}

/// Of a job that only sacct remembers. `outputs` is `None` for a release that does not store them.
fn accounted(end: u64, outputs: Option<&str>, files: &[(&str, &str)]) -> TempDir {
    let row =
        format!("900_6|907|OUT_OF_MEMORY|{}|{end}|ada|sim|HERE", end - 3600).replace('|', "\u{1f}");
    let with_outputs = outputs
        .map_or("error: Invalid field requested".into(), |it| format!("{row}\u{1f}{it}\u{1f}"));
    let table = "JobID|State|ExitCode|Elapsed|Timelimit|ReqMem|MaxRSS|NodeList\n900_6|OUT_OF_MEMORY|0:125|01:00:00|02:00:00|4G||cn3";
    let answers = [
        ["scontrol", "", UNKNOWN_TO_SLURM],
        ["sacct", "StdOut", &with_outputs],
        ["sacct", "WorkDir", &row],
        ["sacct", "ExitCode", table],
    ];
    cluster(&answers, files)
}

#[test]
fn accounting_serves_once_the_controller_has_forgotten() {
    let files = [
        ("slurm-900_6.out", "step 1\n"),
        ("slurm-900_61.out", NO_SPACE),
        ("logs/sim.txt", "start\n"),
    ];
    let old = report(accounted(now(), None, &files).path(), "900_6");
    assert_eq!(root_cause(&old)["cause"], "out-of-memory");
    assert_eq!(all(&old, "logs", "source"), ["sacct", "slurm-900_6.out"]);
    let new = report(accounted(now(), Some("logs/%x.txt"), &files).path(), "900_6");
    assert_eq!(all(&new, "logs", "source"), ["logs/sim.txt", "sacct", "slurm-900_6.out"]);
}

#[test]
fn an_output_that_a_later_job_wrote_over_is_left_out() {
    let folder = accounted(now() - 86_400, Some("job.out"), &[("job.out", NO_SPACE)]);
    let report = report(folder.path(), "900_6");
    assert_eq!(root_cause(&report)["cause"], "out-of-memory");
    assert_eq!(all(&report, "warnings", "code"), ["output-missing"]);
    assert!(ask(folder.path(), &["900_6", "job.out"]).stdout.contains("No space left"));
}

#[test]
fn an_hs_err_file_is_read_if_the_job_names_it_and_it_is_of_the_jobs_time() {
    let hs_err = fs::read_to_string(project("samples/hs_err.log")).unwrap();
    let log = "# An error report file with more information is saved as:\n# /x/hs_err_pid41.log\npid 43 started\n";
    let names = ["work/hs_err_pid41.log", "hs_err_pid42.log", "hs_err_pid43.log"];
    let files =
        [[("slurm-900_6.out", log)].as_slice(), &names.map(|name| (name, &*hs_err))].concat();
    let folder = accounted(now(), None, &files);
    let last_week = SystemTime::now() - Duration::from_secs(7 * 86_400);
    File::open(folder.path().join(names[2])).unwrap().set_modified(last_week).unwrap();
    let report = report(folder.path(), "900_6");
    assert_eq!(all(&report, "processes", "source"), [names[0]]);
    assert!(
        all(&report, "warnings", "message")
            .iter()
            .any(|it| it.contains("ties hs_err_pid42.log to"))
    );
}
