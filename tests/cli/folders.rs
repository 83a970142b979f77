//! `hpcdiag DIR`.

use std::fs;

use crate::run::{folder_with, project, report, root_cause, run};

const CRASH: &str = "step 1\njob.sh: line 4: 311 Segmentation fault (core dumped) ./solver\n";
const NO_SPACE: &str = "step 1\nOSError: [Errno 28] No space left on device\n";

#[test]
fn all_logs_of_the_one_job_are_read_and_nothing_else() {
    let folder = folder_with(&[
        ("run/slurm-812.out", "srun: error: cn3: task 0: Exited with exit code 1\n"),
        ("run/logs/solver.log", NO_SPACE),
        ("run/job.sh", "#!/bin/sh\necho Segmentation fault\n"),
        ("run/solver.c", "puts(\"ERROR: out of memory\");\n"),
    ]);
    let whole = report(folder.path(), &["run"]);
    assert_eq!(whole, report(folder.path(), &["run/slurm-812.out", "run/logs/solver.log"]));
    assert_eq!(root_cause(&whole)["evidence"][0]["source"], "run/logs/solver.log");
}

#[test]
fn a_core_finds_its_program_in_the_folder_under_any_name() {
    let sample = |name: &str| fs::read(project("samples").join(name)).unwrap();
    let folder =
        folder_with(&[("core.1803", sample("core.1803")), ("bin/renamed", sample("osscollect"))]);
    assert_eq!(root_cause(&report(folder.path(), &["."]))["blame"]["line"], 31);
}

#[test]
fn the_files_of_ranks_are_one_job() {
    assert_eq!(root_cause(&report(&project("samples"), &["mpi-hang"]))["cause"], "mpi-deadlock");
    let folder =
        folder_with(&[("log.0.err", CRASH), ("log.1.err", CRASH), ("log.2.err", "step 1\n")]);
    assert_eq!(report(folder.path(), &["."])["logs"].as_array().unwrap().len(), 3);
}

#[test]
fn several_jobs_are_left_to_triage() {
    for names in [
        ["slurm-7.out", "slurm-8.out"],
        ["a.e7", "a.e8"],
        ["a.log", "b.log"],
        ["a/out.log", "b/out.log"],
    ] {
        let folder = folder_with(&[(names[0], CRASH), (names[1], NO_SPACE)]);
        let outcome = run(folder.path(), &["."]);
        assert_eq!((outcome.code, &*outcome.stdout), (Some(2), ""), "{names:?}");
        assert!(
            outcome.stderr.contains("`hpcdiag triage .`") && outcome.stderr.contains(names[1]),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn a_folder_without_a_job_is_an_error_and_a_found_log_is_never_written_over() {
    let folder = folder_with(&[("empty/README.md", "notes\n"), ("run/job.log", CRASH)]);
    assert!(run(folder.path(), &["empty"]).stderr.contains("empty holds no log or core"));
    assert!(run(folder.path(), &["run", "-o", "run/job.log"]).stderr.contains("one of the inputs"));
}
