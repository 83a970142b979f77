//! Exit codes, errors, colour, width and where output goes.

use std::fs;
use std::process::Stdio;

use crate::run::{Outcome, folder_with, hpcdiag, project, root_cause, run};

const WALLTIME: &str = "=>> PBS: job killed: walltime 153 exceeded limit 120\n";

#[test]
fn a_missing_file_is_named_with_the_cause() {
    let folder = folder_with(&[("job.e1", WALLTIME)]);
    let outcome = run(folder.path(), &["logs", "job.e2"]);
    assert_eq!(outcome.code, Some(2));
    assert!(outcome.stderr.contains("job.e2: No such file"), "{}", outcome.stderr);
}

#[test]
fn one_unreadable_file_is_an_error_but_the_others_are_diagnosed() {
    let folder = folder_with(&[("job.e1", WALLTIME)]);
    let outcome = run(folder.path(), &["logs", "job.e2", "job.e1", "--format", "json"]);
    assert_eq!(outcome.code, Some(2));
    let report = crate::run::parsed(&outcome.stdout);
    assert_eq!(root_cause(&report)["cause"], "walltime");
    assert_eq!(report["warnings"][0]["source"], "job.e2");
}

#[test]
fn a_failure_changes_the_exit_status_only_when_asked() {
    let folder = folder_with(&[("job.e1", WALLTIME), ("empty", "")]);
    let status = |flags: &[&str]| run(folder.path(), &[&["logs"], flags].concat()).code;
    assert_eq!(status(&["job.e1"]), Some(0));
    assert_eq!(status(&["job.e1", "--fail-on", "any"]), Some(1));
    assert_eq!(status(&["job.e1", "--fail-on", "out-of-memory,walltime"]), Some(1));
    assert_eq!(status(&["job.e1", "--fail-on", "out-of-memory"]), Some(0));
    assert_eq!(status(&["job.e1", "--fail-on", "waltime"]), Some(2));
    assert_eq!(status(&["empty", "--fail-on", "any"]), Some(0));
}

#[test]
fn standard_input_can_be_a_log_or_a_core() {
    for (sample, cause) in
        [("job.e123", "preload-hang"), ("sparc-bus-error/core.412.gz", "misaligned-access")]
    {
        let input = fs::File::open(project("samples").join(sample)).unwrap();
        let output = hpcdiag(&project("samples"), &["-"]).stdin(input).output().unwrap();
        assert!(Outcome::from(output).stdout.contains(cause), "{sample}");
    }
}

#[test]
fn text_fits_the_width_and_has_colour_only_on_request() {
    let samples = project("samples");
    for width in [40, 60, 80, 132] {
        let output =
            hpcdiag(&samples, &["core.1803"]).env("COLUMNS", width.to_string()).output().unwrap();
        let text = Outcome::from(output).stdout;
        assert!(text.lines().all(|line| line.chars().count() <= width), "{text}");
        assert!(!text.contains('\x1b'));
    }
    assert!(run(&samples, &["core.1803", "--color", "always"]).stdout.contains("\x1b["));
    for (flags, has_colour) in [(&[][..], true), (&["--color", "never"], false)] {
        let mut forced = hpcdiag(&samples, &[&["core.1803"], flags].concat());
        let output = forced.env("CLICOLOR_FORCE", "1").output().unwrap();
        assert_eq!(output.stdout.contains(&0x1b), has_colour);
    }
}

#[test]
fn escape_sequences_in_a_file_name_reach_no_terminal() {
    let name = "job\x1b]0;owned\x07.e1";
    let folder = folder_with(&[(name, WALLTIME)]);
    let outcome = run(folder.path(), &["logs", name, "gone\x1b[2J"]);
    assert!(outcome.stdout.contains("owned") && outcome.stderr.contains("gone"));
    assert!(!(outcome.stdout + &outcome.stderr).contains(['\x1b', '\x07']));
}

#[test]
fn an_input_is_never_written_over() {
    let folder = folder_with(&[("job.e1", WALLTIME)]);
    assert_eq!(run(folder.path(), &["logs", "job.e1", "--output", "./job.e1"]).code, Some(2));
    assert_eq!(fs::read_to_string(folder.path().join("job.e1")).unwrap(), WALLTIME);
}

#[test]
fn a_full_disk_is_an_error_and_a_closed_pipe_is_not() {
    let command = || hpcdiag(&project("samples"), &["logs", "job.e123"]);
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    let outcome = Outcome::from(command().stdout(full).output().unwrap());
    assert_eq!(outcome.code, Some(2));
    assert!(outcome.stderr.contains("No space left"), "{}", outcome.stderr);

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let outcome = Outcome::from(command().stdout(writer).stderr(Stdio::piped()).output().unwrap());
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""));
}

#[test]
fn piped_text_keeps_each_word_whole() {
    let path = format!("/scratch/{}input.dat", "a-long-folder/".repeat(9));
    let name = format!("{}job.log", "deep/".repeat(20));
    let log = format!("FileNotFoundError: [Errno 2] No such file or directory: '{path}'\n");
    let folder = folder_with(&[(&name, log)]);
    let text = run(folder.path(), &[&name]).stdout;
    assert!(text.contains(&format!("{name}:1")) && text.contains(&format!("'{path}'")), "{text}");
    let mut pieces = text.split_whitespace().filter(|word| word.contains("-folder/"));
    assert!(pieces.all(|word| word.contains("/scratch/") || word.contains('…')), "{text}");
}

#[test]
fn check_finds_a_program_on_path_unless_one_is_at_hand() {
    let here = folder_with(&[("sh", "not a program")]);
    assert_eq!(run(here.path(), &["check", "sh"]).code, Some(2));
    let outcome = run(here.path(), &["check", "true"]);
    assert!(outcome.stdout.contains("loaded module"), "{}", outcome.stderr);
}

#[test]
fn many_missing_libraries_are_one_warning() {
    let empty = folder_with(&[("none", "")]);
    let sysroot = empty.path().to_str().unwrap();
    let stderr = run(&project("samples"), &["core.1803", "--sysroot", sysroot, "--all"]).stderr;
    assert_eq!(stderr.lines().count(), 1, "{stderr}");
    assert!(stderr.contains("libc.so.6") && stderr.contains("libstdc++.so.6"), "{stderr}");
}
