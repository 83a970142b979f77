//! Which of several findings is the cause, and that neither file order nor saving changes it.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::run::{folder_with, report, root_cause, run};

const WALLTIME: &str =
    "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2025-01-09T10:00:00 DUE TO TIME LIMIT ***\n";
const OOM: &str = "srun: error: n2: task 5: Out Of Memory\n";
const SEGFAULT: &str = "srun: error: n1: task 2: Segmentation fault (core dumped)\n";
const RESET: &str =
    "[n1:311] mca_btl_tcp_frag_recv: readv failed: Connection reset by peer (104)\n";
const NO_SPACE: &str = "cannot write restart.h5: No space left on device\n";
const ABORT: &str = "application called MPI_Abort(MPI_COMM_WORLD, 1) - process 3\n";
const TRACEBACK: &str = "Traceback (most recent call last):\n  File \"fit.py\", line 9, in <module>\n    main()\nKeyError: 'dt'\n";
const STEPS: &str =
    "step 1\nstep 2\nstep 3\nstep 4\nstep 5\nstep 6\nstep 7\nstep 8\nstep 9\nstep 10\n";

fn verdict(parts: &[&str]) -> Value {
    let folder = folder_with(&[("log", parts.concat())]);
    root_cause(&report(folder.path(), &["logs", "log"])).clone()
}

#[test]
fn a_time_limit_loses_to_a_crash_before_it_and_not_to_one_after() {
    assert_eq!(verdict(&[SEGFAULT, STEPS, WALLTIME])["cause"], "invalid-access");
    assert_eq!(verdict(&[WALLTIME, SEGFAULT])["cause"], "walltime");
}

#[test]
fn a_reset_connection_follows_from_a_death_that_is_reported_later() {
    let root = verdict(&[RESET, RESET, OOM]);
    assert_eq!((&root["cause"], &root["ranks"][0]), (&"out-of-memory".into(), &5.into()));
}

#[test]
fn an_error_counts_only_if_the_job_ends_on_it() {
    assert_eq!(verdict(&[NO_SPACE, ABORT])["cause"], "disk-full");
    assert_eq!(verdict(&[NO_SPACE, &STEPS.repeat(10), ABORT])["cause"], "application-exit");
    assert_eq!(verdict(&[NO_SPACE, STEPS]), Value::Null);
}

#[test]
fn a_bare_exit_cites_the_most_telling_line() {
    let root = verdict(&[
        "the flux limiter cannot cope with cell 9\n",
        STEPS,
        "srun: error: n1: task 0: Exited with exit code 3\n",
    ]);
    assert_eq!(root["confidence"], "possible");
    assert!(root["evidence"].as_array().unwrap().iter().any(|cited| cited["line"] == 1), "{root}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn neither_the_order_of_files_nor_saving_them_changes_the_diagnoses(
        logs in prop::collection::vec(
            prop::collection::vec(prop::sample::select(&[WALLTIME, OOM, SEGFAULT, RESET, NO_SPACE, ABORT, TRACEBACK, STEPS][..]), 1..4),
            3,
        ),
        order in Just(vec!["a", "b", "c"]).prop_shuffle(),
    ) {
        let folder = folder_with(&[("a", logs[0].concat()), ("b", logs[1].concat()), ("c", logs[2].concat())]);
        let diagnoses = |files: &[&str]| report(folder.path(), files)["diagnoses"].take();
        let expected = diagnoses(&["a", "b", "c"]);
        prop_assert_eq!(&diagnoses(&order), &expected);
        run(folder.path(), &[order[0], order[1], "--output", "two.json"]);
        prop_assert_eq!(&diagnoses(&[order[2], "two.json"]), &expected);
    }
}

#[test]
fn a_range_of_millions_of_ranks_in_one_line_is_cut() {
    let root = verdict(&["srun: error: n1: tasks 7-4000000: Segmentation fault\n"]);
    assert_eq!(root["ranks"][0], 7);
    assert_eq!(root["ranks"].as_array().unwrap().len(), 16_384);
}

#[test]
fn an_abort_cites_what_its_rank_said_last() {
    let root = verdict(&["3: CFL number 1.7 is too high\n0: step 4\n0: step 5\n3: ", ABORT]);
    assert_eq!(root["evidence"][1]["text"], "CFL number 1.7 is too high", "{root}");
}
