//! What goes with a verdict: the outcome, `--good`, `--why`, and advice that fits the job.

use crate::run::{folder_with, project, report, root_cause, run};

const EXIT: &str = "srun: error: n1: task 0: Exited with exit code 1\n";

fn advice(log: &str) -> String {
    root_cause(&report(folder_with(&[("log", log)]).path(), &["log"]))["advice"].to_string()
}

#[test]
fn an_unclear_job_shows_its_last_lines_and_what_would_settle_it() {
    let folder = folder_with(&[("log", "step 1\nstep 2\n")]);
    let printed = run(folder.path(), &["log"]).stdout;
    assert!(printed.contains("log:2") && printed.contains("What would settle it"), "{printed}");
}

#[test]
fn a_job_with_an_input_that_cannot_be_read_has_not_finished() {
    let folder = folder_with(&[
        ("log", &b"Simulation completed successfully.\n"[..]),
        ("cut.gz", b"\x1f\x8b\x08"),
    ]);
    assert_eq!(report(folder.path(), &["log"])["outcome"], "finished");
    let printed = run(folder.path(), &["log", "cut.gz", "--format", "json"]).stdout;
    assert_eq!(serde_json::from_str::<serde_json::Value>(&printed).unwrap()["outcome"], "unclear");
}

#[test]
fn a_success_does_not_erase_a_core() {
    let folder = folder_with(&[("tests.log", "100% tests passed, 0 tests failed out of 12\n")]);
    let core = project("samples/core.1803");
    assert_eq!(report(folder.path(), &["tests.log", core.to_str().unwrap()])["outcome"], "failed");
}

#[test]
fn an_error_that_a_good_run_prints_too_is_noise_and_the_departure_is_shown() {
    let start = |run: &str| {
        format!("reading /data/{run}/in\nstep 1\nstep 2\nERROR: no plot for /data/{run}/step2\n")
    };
    let good = start("a") + "merging tiles\nwriting the map\nclosing\n";
    let folder = folder_with(&[("good", good), ("bad", start("b") + "tile 7 is bent\n" + EXIT)]);
    assert_eq!(root_cause(&report(folder.path(), &["bad"]))["evidence"][0]["line"], 4);
    let compared = report(folder.path(), &["bad", "--good", "good"]);
    assert_eq!(root_cause(&compared)["rule"], "reported-exit-status");
    let departure = &compared["logs"][0]["departure"];
    assert_eq!(departure["last_shared"]["line"], 4);
    assert_eq!(departure["expected"]["text"], "merging tiles");
    assert_eq!(departure["instead"]["text"], "tile 7 is bent");
}

#[test]
fn a_good_runs_status_does_not_hide_another() {
    let folder =
        folder_with(&[("good", EXIT.to_string()), ("bad", EXIT.replace("code 1", "code 139"))]);
    assert_eq!(
        report(folder.path(), &["good", "--good", "good"])["diagnoses"],
        serde_json::json!([])
    );
    assert_eq!(root_cause(&report(folder.path(), &["bad", "--good", "good"]))["signal"], "SIGSEGV");
}

#[test]
fn why_lists_what_was_dropped_and_what_outranked_the_rest() {
    let log = [
        "cp: error writing 'a': No space left on device\n",
        &"step 1\n".repeat(400),
        "srun: error: n1: task 0: Bus error\n",
        "=>> PBS: job killed: walltime 70 exceeded limit 60\n",
    ];
    let folder = folder_with(&[("log", log.concat())]);
    assert!(report(folder.path(), &["log"])["set_aside"].is_null());
    let set_aside = report(folder.path(), &["log", "--why"])["set_aside"].take();
    let entry =
        |rule: &str| set_aside.as_array().unwrap().iter().find(|it| it["rule"] == rule).unwrap();
    assert_eq!(entry("no-space-left")["reason"], "the job went on after it");
    assert_eq!(
        (&entry("pbs-walltime")["reason"], &entry("pbs-walltime")["by"]),
        (&"it came later".into(), &"reported-sigbus".into())
    );
    assert!(run(folder.path(), &["log", "--why"]).stdout.contains("Set aside"));
}

#[test]
fn advice_names_only_the_jobs_own_scheduler_and_language() {
    let killed = |script: &str| advice(&format!("{script}: line 9: 41 Killed ./tides\n"));
    let (pbs, slurm) = (
        killed("/var/spool/pbs/mom_priv/jobs/8.SC"),
        killed("/var/spool/slurmd/job8/slurm_script"),
    );
    assert!(pbs.contains("qstat") && !pbs.contains("sacct") && !pbs.contains("SBATCH"), "{pbs}");
    assert!(slurm.contains("sacct") && !slurm.contains("qstat"), "{slurm}");
    assert!(
        advice("forrtl: severe (174): SIGSEGV, segmentation fault occurred\n")
            .contains("-check all")
    );
    assert!(!advice("Segmentation fault\n").contains("-check all"));
    let traceback =
        "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\nKeyError: 1\n";
    assert!(!advice(traceback).contains("mpi4py"));
}
