//! The exit status, baselines and shards.

use std::path::Path;

use serde_json::json;

use super::{each, triage};
use crate::night::{backtrace, exit, night, write};
use crate::run::{project, run};

fn status(folder: &Path, arguments: &[&str]) -> i32 {
    run(folder, &[&["triage"], arguments].concat()).code.unwrap()
}

#[test]
fn a_baseline_passes_known_bugs_and_fails_a_fourth() {
    let folder = night(30);
    let folder = folder.path();
    assert_eq!(status(folder, &["runs", "-o", "base.json"]), 1);
    assert_eq!(status(folder, &["runs", "--baseline", "base.json"]), 0);
    assert_eq!(status(folder, &["runs", "--baseline", "base.json", "--fail-on", "any"]), 1);
    for fourth in [backtrace(&["remesh", "main"], 1), exit("FATAL: no mesh", "cn1", 1)] {
        write(folder, "runs/slurm-9.out", fourth);
        assert_eq!(status(folder, &["runs", "--baseline", "base.json"]), 1);
        let result = triage(folder, &["runs", "--baseline", "base.json"]);
        assert_eq!(each(&result["buckets"], "new"), json!([true, false, false, false]));
    }
    let result = triage(folder, &["runs/slurm-1000.out", "--baseline", "base.json"]);
    assert_eq!(result["gone"].as_array().unwrap().len(), 2);
}

#[test]
fn causes_and_confidence_narrow_the_gate() {
    let folder = night(1);
    assert_eq!(status(folder.path(), &["runs", "--fail-on", "walltime,disk-full"]), 0);
    assert_eq!(status(folder.path(), &["runs", "--fail-on", "walltime,invalid-access"]), 1);
    assert_eq!(status(folder.path(), &["runs/slurm-1001.out"]), 0);
    write(folder.path(), "a.out", "srun: error: cn1: task 0: Killed\n");
    assert_eq!(status(folder.path(), &["a.out"]), 1);
    assert_eq!(status(folder.path(), &["a.out", "--min-confidence", "certain"]), 0);
}

/// The fixture is never to be written anew: users keep such files for years.
#[test]
fn the_first_releases_baseline_still_knows_its_bugs() {
    let baseline = project("tests/fixtures/baseline-v1.json");
    let result = triage(night(9).path(), &["runs", "--baseline", baseline.to_str().unwrap()]);
    assert_eq!(each(&result["buckets"], "new"), json!([false, false, false]));
    assert_eq!(result["gone"], json!([]));
}

#[test]
fn another_recipe_or_name_for_a_cause_makes_no_bug_new() {
    let folder = night(3);
    let mut old = triage(folder.path(), &["runs"]);
    old.as_object_mut().unwrap().remove("jobs");
    for bucket in old["buckets"].as_array_mut().unwrap() {
        bucket["fingerprint"] = json!("0");
        bucket["ingredients"][0]["cause"] = json!("older-cause");
        bucket["ingredients"][0]["rule"] = json!("older-rule");
    }
    write(folder.path(), "base.json", old.to_string());
    assert_eq!(status(folder.path(), &["runs", "--baseline", "base.json"]), 0);
}

#[test]
fn merged_shards_equal_one_run_and_a_lost_or_cut_one_is_an_error() {
    let folder = night(12);
    let folder = folder.path();
    for pid in 1..5 {
        let hs_err = std::fs::read(project("samples/hs_err.log")).unwrap();
        write(folder, &format!("runs/hs_err_pid{pid}.log"), hs_err);
        write(folder, &format!("runs/jvm.e{pid}"), format!("Error: see hs_err_pid{pid}.log\n"));
    }
    for shard in ["1/3", "2/3", "3/3"] {
        status(folder, &["runs", "--shard", shard, "-o", "s{shard}.json"]);
    }
    let whole = triage(folder, &["runs"]);
    assert_eq!(whole["jobs"].as_array().unwrap().len(), 18);
    assert_eq!(triage(folder, &["s2.json", "s0.json", "s1.json"]), whole);
    assert_eq!(status(folder, &["s0.json", "s1.json"]), 2);
    assert_eq!(status(folder, &["s0.json", "s1.json", "absent.json"]), 2);
    for remains in ["", r#"{"schema":1,"kind":"triage","buck"#] {
        write(folder, "s2.json", remains);
        assert_eq!(status(folder, &["s0.json", "s1.json", "s2.json"]), 2);
        assert_eq!(status(folder, &["runs", "--baseline", "s2.json"]), 2);
    }
}

/// Release 0.1.0 made the shard of these. It knew the first two by `Execution halted` and the third
/// by a banner, and it took the fourth for an `application-exit`.
const RECORDED: [&str; 4] = [
    "Error: object 'tide' not found\nExecution halted\n",
    "Error: subscript out of bounds\nExecution halted\n",
    " %%%%%%%%\n Error in routine setup (1):\n no symmetry is left\n %%%%%%%%\n",
    "ERROR: NaN in the pressure field\nsrun: error: cn1: task 0: Exited with exit code 1\n",
];

#[test]
fn what_the_first_release_knew_by_another_line_stays_known_with_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    RECORDED.iter().zip(0..).for_each(|(log, n)| write(folder, &format!("later/{n}.out"), log));
    let stored = project("tests/fixtures/shard-v1.json");
    let stored = stored.to_str().unwrap();
    for input in ["later", stored] {
        let result = triage(folder, &[input, "--baseline", stored]);
        assert_eq!(each(&result["buckets"], "new"), json!([false, false, false, false]));
        assert_eq!(result["gone"], json!([]));
        assert!(result["warnings"].to_string().contains("Execution halted) is too vague"));
    }
    write(folder, "later/9.out", exit("FATAL: no mesh", "cn1", 1));
    assert_eq!(status(folder, &["later", "--baseline", stored]), 1);
}

#[test]
fn a_baseline_passes_no_other_message_and_its_gone_bugs_are_folded() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let missing = |command| format!("run.sh: line 4: {command}: command not found\n");
    (0..30).for_each(|n| {
        write(folder, &format!("a/{n}.out"), backtrace(&[&format!("f{n}"), "main"], n))
    });
    write(folder, "a/r.out", RECORDED[0]);
    write(folder, "a/sh.out", missing("python3"));
    write(folder, "b/r.out", RECORDED[1]);
    write(folder, "b/sh.out", missing("bowtie2"));
    status(folder, &["a", "-o", "base.json"]);
    let text = run(folder, &["triage", "b", "--baseline", "base.json"]).stdout;
    assert!(text.contains("2 are new") && text.contains("and 12 more (--all)"), "{text}");
}
