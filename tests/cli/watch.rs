//! `hpcdiag watch`, around small commands.

use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use crate::core_builder::solaris_core;
use crate::run::{Outcome, folder_with, hpcdiag, root_cause};
use crate::running::{Running, built, eventually};

pub const QUICKLY: [&str; 4] = ["--interval", "100ms", "--output", "report.json"];

/// Outside any scheduler's job, even if the tests run in one.
pub fn watch(folder: &Path, options: &[&str], script: &str) -> Command {
    let mut command = hpcdiag(folder, &[&["watch"], options, &["--", "sh", "-c", script]].concat());
    command.env_remove("SLURM_JOB_ID").env_remove("PBS_JOBID").env_remove("PBS_NODEFILE");
    command
}

fn outcome(script: &str) -> Outcome {
    watch(TempDir::new().unwrap().path(), &[], script).output().unwrap().into()
}

pub fn saved(folder: &Path) -> Value {
    eventually(|| folder.join("report.json").exists());
    serde_json::from_slice(&std::fs::read(folder.join("report.json")).unwrap()).unwrap()
}

fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim()))
        .is_ok_and(|it| !it.contains(") Z"))
}

#[test]
fn bytes_pass_unchanged_and_success_adds_nothing() {
    let bytes: Vec<u8> = (0..300_000u32).map(|n| (n * 7) as u8).collect();
    let folder = folder_with(&[("input", &bytes)]);
    let mut command = watch(folder.path(), &[], "cat; printf 'no newline' >&2");
    let output =
        command.stdin(std::fs::File::open(folder.path().join("input")).unwrap()).output().unwrap();
    assert!(output.status.success() && output.stdout == bytes);
    assert_eq!(output.stderr, b"no newline");
}

#[test]
fn a_prompt_is_passed_on_before_its_line_ends() {
    let mut job =
        Running::start(&mut watch(Path::new("."), &[], "echo ready; printf '> '; read x; echo $x"));
    job.0.stdout.as_mut().unwrap().read_exact(&mut [0; 2]).unwrap();
    job.0.stdin.as_mut().unwrap().write_all(b"answer\n").unwrap();
    assert_eq!(job.finish(), (Some(0), "answer\n".into()));
}

#[test]
fn streams_that_share_a_file_keep_their_order() {
    let folder = TempDir::new().unwrap();
    let log = std::fs::File::create(folder.path().join("log")).unwrap();
    let mut command = watch(folder.path(), &[], "for i in $(seq 200); do echo a; echo b >&2; done");
    assert!(command.stderr(log.try_clone().unwrap()).stdout(log).status().unwrap().success());
    assert_eq!(std::fs::read_to_string(folder.path().join("log")).unwrap(), "a\nb\n".repeat(200));
}

#[test]
fn a_failure_is_diagnosed_on_standard_error_and_keeps_its_status() {
    let message = "./a.out: error while loading shared libraries: libhdf5.so.9: cannot open shared object file: No such file or directory";
    let failed = outcome(&format!("echo result; echo '{message}' >&2; exit 7"));
    assert_eq!((failed.code, &*failed.stdout), (Some(7), "result\n"));
    assert!(failed.stderr.starts_with(message) && failed.stderr.contains("missing-library"));
    assert!(outcome("exit 3").stderr.contains("exited with status 3"));
}

#[test]
fn death_by_a_signal_is_passed_on_as_the_same_death() {
    let folder = TempDir::new().unwrap();
    let status = watch(folder.path(), &QUICKLY, "ulimit -c 0; kill -SEGV $$").status().unwrap();
    assert_eq!((status.signal(), status.core_dumped()), (Some(Signal::SIGSEGV as i32), false));
    assert_eq!(root_cause(&saved(folder.path()))["signal"], "SIGSEGV");
}

#[test]
fn the_commands_own_core_is_read_and_an_old_or_foreign_one_is_not() {
    let folder = TempDir::new().unwrap();
    let script = "echo $HPCDIAG_WATCH >mark; echo ready; read x; exit 139";
    let write = |name: &str, mark: &str| {
        let (mut core, variable) = (solaris_core(false), format!("HPCDIAG_WATCH={mark}\0"));
        let at = core.windows(10).position(|it| it == b"LD_PRELOAD").unwrap();
        core[at..][..variable.len()].copy_from_slice(variable.as_bytes());
        std::fs::write(folder.path().join(name), core).unwrap();
    };
    write("core.old", "");
    let job = Running::start(watch(folder.path(), &QUICKLY, script).stderr(Stdio::null()));
    write("core.own", std::fs::read_to_string(folder.path().join("mark")).unwrap().trim());
    write("core.watched", "another");
    std::fs::copy(crate::run::project("samples/core.1803"), folder.path().join("core.1803"))
        .unwrap();
    assert_eq!(job.finish().0, Some(139));
    let report = saved(folder.path());
    let sources = |list: &str| {
        let items = report[list].as_array().unwrap().iter();
        let items = items.filter(|it| it["code"].is_null() || it["code"] == "cores-skipped");
        Vec::from_iter(items.map(|it| it["source"].as_str().unwrap()))
    };
    assert_eq!(sources("processes"), ["core.own"]);
    assert_eq!(sources("warnings"), ["core.1803", "core.watched"]);
}

#[test]
fn lost_output_is_no_success() {
    let full = std::fs::File::create("/dev/full").unwrap();
    let lost: Outcome = watch(Path::new("."), &[], "echo 42").stdout(full).output().unwrap().into();
    assert!(lost.code == Some(125) && lost.stderr.contains("stdout was lost"), "{}", lost.stderr);
    let (_, unread) = std::io::pipe().unwrap();
    let status = watch(Path::new("."), &[], "echo 42").stdout(unread).status().unwrap();
    assert_eq!(status.signal(), Some(Signal::SIGPIPE as i32));
}

#[test]
fn a_broken_pipe_does_not_hide_a_full_disk() {
    let ((_, unread), full) = (std::io::pipe().unwrap(), std::fs::File::create("/dev/full"));
    let mut command = watch(Path::new("."), &[], "echo 42; echo 43 >&2");
    assert_eq!(command.stdout(unread).stderr(full.unwrap()).status().unwrap().code(), Some(125));
}

#[test]
fn a_command_that_cannot_start_gives_a_shells_status() {
    let folder = folder_with(&[("data", "")]);
    for (program, code) in [("./absent", 127), ("./data", 126)] {
        let outcome = crate::run::run(folder.path(), &["watch", "--", program]);
        assert!(outcome.code == Some(code) && outcome.stderr.contains(program));
    }
}

#[test]
fn a_signal_arrives_once_whether_it_is_sent_to_watch_or_to_the_group() {
    let folder = built("waits");
    let mut command = watch(folder.path(), &[], "exec ./waits input");
    let job = Running::start(command.process_group(0));
    let pending = || std::fs::read_to_string(format!("/proc/{}/status", job.pid())).unwrap();
    for target in [job.pid(), format!("-{}", job.pid())] {
        let kill = format!("kill -s RTMIN -- {target}");
        assert!(Command::new("bash").args(["-c", &kill]).status().unwrap().success());
        eventually(|| pending().contains("ShdPnd:\t0000000000000000"));
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    assert_eq!(job.finish(), (Some(0), "2 signals\n".into()));
}

#[test]
fn the_command_ends_as_it_chooses_on_sigterm() {
    let script = "trap 'exit 5' TERM; echo ready; while :; do sleep 0.1; done";
    let job = Running::start(watch(Path::new("."), &[], script).stderr(Stdio::null()));
    job.signal(Signal::SIGTERM);
    assert_eq!(job.finish().0, Some(5));
}

#[test]
fn the_command_and_its_output_outlive_watch() {
    let job =
        Running::start(&mut watch(Path::new("."), &[], "echo ready; read x; echo one; echo two"));
    job.signal(Signal::SIGKILL);
    eventually(|| !is_alive(&job.pid()));
    assert_eq!(job.finish(), (None, "one\ntwo\n".into()));
}

#[test]
fn a_reader_that_leaves_ends_the_command_as_it_would_without_watch() {
    let mut job = Running::start(&mut watch(Path::new("."), &[], "exec yes ready"));
    drop(job.0.stdout.take());
    assert_eq!(job.0.wait().unwrap().signal(), Some(Signal::SIGPIPE as i32));
}

#[test]
fn endless_output_takes_bounded_memory() {
    let mut job = Running::start(&mut watch(Path::new("."), &[], "echo ready; exec cat /dev/zero"));
    let mut much = job.0.stdout.as_mut().unwrap().take(400 << 20);
    assert_eq!(std::io::copy(&mut much, &mut std::io::sink()).unwrap(), 400 << 20);
    let status = std::fs::read_to_string(format!("/proc/{}/status", job.pid())).unwrap();
    let peak = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    assert!(peak.parse::<u32>().unwrap() < 100 << 10, "{peak} KiB");
}

#[test]
fn a_process_in_the_background_is_not_waited_for_and_keeps_its_output() {
    let script = "exec 3<&0; (read x <&3; echo late; echo later) & echo ready";
    let job = Running::start(&mut watch(Path::new("."), &[], script));
    eventually(|| !is_alive(&job.pid()));
    assert_eq!(job.finish(), (Some(0), "late\nlater\n".into()));
    let script = "echo ready; while echo chatter; do sleep 0.05; done &";
    let mut chatty = Running::start(&mut watch(Path::new("."), &[], script));
    assert!(chatty.0.wait().unwrap().success());
}

/// With `--kill`, and a second of patience.
fn quiet(way: &str, seconds: &str) -> Outcome {
    let folder = built("quiet");
    std::fs::create_dir(folder.path().join("out")).unwrap();
    let options = ["--interval", "100ms", "--stall", "1s", "--kill"];
    watch(folder.path(), &options, &format!("exec ./quiet {way} {seconds}"))
        .output()
        .unwrap()
        .into()
}

#[test]
fn a_file_that_the_job_writes_counts_as_output() {
    for way in ["logs", "appends"] {
        let outcome = quiet(way, "4");
        assert_eq!((outcome.code, &*outcome.stderr), (Some(0), ""), "{way}");
    }
}

#[test]
fn kill_spares_a_job_that_is_at_work_and_ends_one_that_only_spins() {
    let spared = quiet("steps", "7");
    assert_eq!(spared.code, Some(0), "{}", spared.stderr);
    assert_eq!(spared.stderr.matches("The job is not stuck").count(), 1, "{}", spared.stderr);
    let ended = quiet("spins", "60");
    assert!(ended.code == Some(124) && !ended.stderr.contains("not stuck"), "{}", ended.stderr);
    assert!(ended.stderr.contains("\nThe job stands still: process"), "{}", ended.stderr);
}

#[test]
fn the_last_report_of_a_job_that_runs_out_of_time_keeps_the_snapshot() {
    let folder = built("quiet");
    let options = [&QUICKLY[..], &["--deadline", "1s"]].concat();
    let line = "slurmstepd: error: *** STEP 1.0 ON n1 CANCELLED AT 2026-01-05T09:00:10 DUE TO TIME LIMIT ***";
    for (words, rule) in [("", "watched-to-the-limit"), (line, "slurm-time-limit")] {
        let script = format!("echo ready; echo '{words}'; exec ./quiet steps 60");
        let job = Running::start(watch(folder.path(), &options, &script).stderr(Stdio::null()));
        saved(folder.path());
        job.signal(Signal::SIGTERM);
        job.finish();
        let report = saved(folder.path());
        assert_eq!(root_cause(&report)["rule"], rule);
        assert_eq!(report["processes"][0]["origin"], "live");
        assert!(
            !report["diagnoses"].to_string().contains("hpcdiag watch"),
            "{}",
            report["diagnoses"]
        );
        std::fs::remove_file(folder.path().join("report.json")).unwrap();
    }
}

#[test]
fn a_stall_is_reported_and_the_job_runs_on() {
    let folder = built("waits");
    let options = [&QUICKLY[..], &["--stall", "2s"]].concat();
    let job = Running::start(
        watch(folder.path(), &options, "exec ./waits deadlock").stderr(Stdio::null()),
    );
    assert_eq!(root_cause(&saved(folder.path()))["cause"], "lock-deadlock");
    assert_eq!(job.finish(), (Some(0), "0 signals\n".into()));
}

#[test]
fn the_report_of_a_hang_outlasts_the_signal_that_ends_it() {
    let folder = built("waits");
    let options = [&QUICKLY[..], &["--stall", "2s"]].concat();
    let mut command = watch(folder.path(), &options, "exec ./waits deadlock");
    let mut job = Running::start(command.process_group(0).stderr(Stdio::null()));
    saved(folder.path());
    killpg(Pid::from_raw(job.0.id() as i32), Signal::SIGTERM).unwrap();
    let _input = job.0.stdin.take();
    assert_eq!(job.0.wait().unwrap().signal(), Some(Signal::SIGTERM as i32));
    assert_eq!(root_cause(&saved(folder.path()))["cause"], "lock-deadlock");
}

#[test]
fn kill_ends_orphans_and_processes_that_ignore_sigterm() {
    let folder = TempDir::new().unwrap();
    let options = [&QUICKLY[..], &["--stall", "2s", "--kill"]].concat();
    let script = "(setsid sleep 1000 & echo $!); trap '' TERM; echo $$; exec sleep 1000";
    let ended: Outcome = watch(folder.path(), &options, script).output().unwrap().into();
    assert_eq!((ended.code, ended.stdout.lines().count()), (Some(124), 2));
    assert!(!ended.stdout.lines().any(is_alive));
}

#[test]
fn kill_leaves_a_job_that_is_at_work_all_the_time_that_it_was_given() {
    let folder = built("quiet");
    let options = [&QUICKLY[..], &["--deadline", "2s", "--kill"]].concat();
    let mut command = watch(folder.path(), &options, "exec ./quiet steps 60");
    let ended: Outcome = command.output().unwrap().into();
    let last = "hpcdiag: the job runs on\nhpcdiag: ending the job, as --kill asks\n";
    assert!(ended.code == Some(124) && ended.stderr.ends_with(last), "{}", ended.stderr);
}
