//! Nothing vanishes: watched jobs, unreadable and cut logs, and what a walk skips.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use serde_json::json;

use super::{each, triage};
use crate::night::{log, write};
use crate::run::{folder_with, report, root_cause, run};

const DEADLOCK: &str = "\
hpcdiag: no output for 10m; taking a snapshot
Deadlock: two threads wait for each other, in flush_tiles                    certain · lock-deadlock

  Thread 4 waits in flush_tiles.

What to do
  1. A later Segmentation fault (core dumped) would only follow from it.
";

fn cut_log() -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    packed.write_all(("step 1\n".repeat(400) + &log(0)).as_bytes()).unwrap();
    packed.finish().unwrap()[..1000].into()
}

#[test]
fn a_log_with_the_report_of_watch_gives_its_verdict() {
    let folder = folder_with(&[("1.out", "fine\n")]);
    let watched = |script| run(folder.path(), &["watch", "--", "sh", "-c", script]).stderr;
    let limit = "slurmstepd: error: *** JOB 7 ON cn1 CANCELLED AT 2024-01-02T03:04:05 DUE TO TIME LIMIT ***";
    let ran_on = format!("{DEADLOCK}hpcdiag: the job runs on\n");
    for (name, text) in [
        ("2.out", format!("starting\n{}", watched("ulimit -c 0; kill -SEGV $$"))),
        ("3.out", watched("exit 3")),
        ("4.out", format!("{DEADLOCK}hpcdiag: ending the job, as --kill asks\n")),
        ("5.out", format!("{ran_on}{limit}\n")),
        ("6.out", ran_on + &"step 2\n".repeat(400)),
        ("7.out", "hpcdiag: ending the job, as --kill asks\n".into()),
    ] {
        write(folder.path(), name, text);
    }
    let reports = each(&triage(folder.path(), &["."])["jobs"], "report");
    let roots: Vec<_> = reports.as_array().unwrap().iter().map(root_cause).collect();
    assert_eq!(
        each(&json!(roots), "cause"),
        json!([
            null,
            "invalid-access",
            "application-exit",
            "lock-deadlock",
            "lock-deadlock",
            null,
            "unknown"
        ])
    );
    assert_eq!(roots[3]["title"], "Deadlock: two threads wait for each other, in flush_tiles");
    assert_eq!(roots[3]["confidence"], "certain");
}

#[test]
fn a_long_title_is_read_whole_and_the_logs_own_stack_comes_before_it() {
    let title =
        format!("Rank 2 holds up the others in {}, while they wait", "long_name_".repeat(7));
    let wrapped = title.replacen(" long_name", "\nlong_name", 1);
    let folder = folder_with(&[
        ("a.out", format!("step 1\n{wrapped}\nlikely · straggler\n")),
        ("b.out", log(0) + "Invalid memory access in unpack_plane    likely · invalid-access\n"),
    ]);
    assert_eq!(root_cause(&report(folder.path(), &["a.out"]))["title"], title);
    assert!(root_cause(&report(folder.path(), &["b.out"]))["stack"].is_object());
}

#[test]
fn a_named_path_that_cannot_be_read_is_an_error_and_the_others_are_still_reported() {
    let folder = folder_with(&[("a.out", log(0))]);
    for command in ["triage", "logs"] {
        let outcome = run(folder.path(), &[command, "a.out", "mistyped", "--fail-on", "never"]);
        assert_eq!(outcome.code, Some(2));
        assert!(outcome.stdout.contains("unpack_plane") && outcome.stderr.contains("mistyped"));
    }
}

#[test]
fn a_cut_or_unreadable_log_is_listed_and_can_trip_the_gate() {
    let binary: Vec<u8> = (0..4000u32).map(|n| (n % 7) as u8).collect();
    let folder = folder_with(&[
        ("r/1.out", b"fine\n".into()),
        ("r/2.out.gz", cut_log()),
        ("r/3.out", binary),
    ]);
    let folder = folder.path();
    assert_eq!(each(&triage(folder, &["r"])["unread"], "name"), json!(["r/2.out.gz", "r/3.out"]));
    for format in ["text", "markdown", "html"] {
        let text = run(folder, &["triage", "r", "--format", format]).stdout;
        assert!(
            text.contains("no failure in 1 job; 2 could not be read whole")
                && text.contains("r/3.out")
        );
    }
    let junit = run(folder, &["triage", "r", "--format", "junit"]).stdout;
    assert!(junit.contains(r#"tests="3""#) && junit.matches("<error ").count() == 2, "{junit}");
    std::fs::create_dir(folder.join("empty")).unwrap();
    for (arguments, when, status) in [
        (["triage", "r"], "new", 0),
        (["triage", "r"], "new,unreadable", 1),
        (["logs", "r/2.out.gz"], "any", 1),
        (["logs", "r/1.out"], "any", 0),
        (["logs", "r/1.out"], "unclear", 1),
        (["triage", "empty"], "no-jobs", 1),
    ] {
        let outcome = run(folder, &[&arguments[..], &["--fail-on", when]].concat());
        assert_eq!(outcome.code, Some(status), "{arguments:?} {when}");
    }
}

#[test]
fn what_a_walk_skips_is_counted_and_a_log_with_some_binary_in_it_is_read() {
    let garbage: Vec<u8> = (0..4000u32).map(|n| (n * 37 % 251) as u8).collect();
    let damaged = [b"start\n", &garbage[..], b"\n", log(0).as_bytes()].concat();
    let folder = folder_with(&[
        ("1.out", damaged),
        ("field.bin", garbage),
        ("model.npz", b"PK\x03\x04".into()),
        ("a.c", b"int n;\n".into()),
        (".git/x.log", log(1).into()),
    ]);
    let text = run(folder.path(), &["triage", "."]).stdout;
    assert!(text.contains("1 of 1 job failed"), "{text}");
    assert!(
        text.contains("Skipped: 1 source or data file, 2 binary files, 1 hidden path."),
        "{text}"
    );
}

#[test]
fn a_site_can_name_its_own_kinds_of_data() {
    let site = "format = 1\nphrases.no-log-extension = ['Mesh']\n";
    let folder = folder_with(&[
        ("runs/a.out", &*log(0)),
        ("runs/coast.mesh", "1 2 3\n"),
        ("site.toml", site),
    ]);
    assert_eq!(triage(folder.path(), &["runs"])["jobs"].as_array().unwrap().len(), 2);
    assert_eq!(triage(folder.path(), &["runs", "--rules", "site.toml"])["skipped"]["no-log"], 1);
}

#[test]
fn names_that_differ_only_in_bytes_that_are_not_utf8_are_two_jobs() {
    let folder = tempfile::tempdir().unwrap();
    for name in [b"caf\xe8.log", b"caf\xe9.log"] {
        std::fs::write(folder.path().join(std::ffi::OsStr::from_bytes(name)), "fine\n").unwrap();
    }
    let names = each(&triage(folder.path(), &["."])["jobs"], "name");
    assert_eq!(names, json!([r"caf\xe8.log", r"caf\xe9.log"]));
}

#[test]
fn a_folder_of_rules_without_any_gives_a_warning() {
    let folder = folder_with(&[("a.out", "fine\n"), ("site/rules.txt", "")]);
    let stderr = run(folder.path(), &["triage", "a.out", "--rules", "site"]).stderr;
    assert!(stderr.contains("site holds no .toml file"), "{stderr}");
}
