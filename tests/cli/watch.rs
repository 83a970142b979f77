//! `hpcdiag watch`, around small commands.

use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use crate::run::{Outcome, folder_with, hpcdiag, root_cause};
use crate::running::{Running, built, eventually};

const QUICKLY: [&str; 4] = ["--interval", "100ms", "--output", "report.json"];

/// Outside any scheduler's job, even if the tests run in one.
fn watch(folder: &Path, options: &[&str], script: &str) -> Command {
    let mut command = hpcdiag(folder, &[&["watch"], options, &["--", "sh", "-c", script]].concat());
    command.env_remove("SLURM_JOB_ID").env_remove("PBS_JOBID").env_remove("PBS_NODEFILE");
    command
}

fn outcome(script: &str) -> Outcome {
    watch(TempDir::new().unwrap().path(), &[], script).output().unwrap().into()
}

fn saved(folder: &Path) -> Value {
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
fn a_new_core_is_read_and_an_old_one_is_not() {
    let core = crate::run::project("samples/core.1803");
    let folder = folder_with(&[("core.1", std::fs::read(core).unwrap())]);
    let output = watch(folder.path(), &QUICKLY, "cp core.1 core.2; exit 139").output().unwrap();
    assert_eq!(output.status.code(), Some(139));
    let report = saved(folder.path());
    let sources: Vec<_> =
        report["processes"].as_array().unwrap().iter().map(|it| &it["source"]).collect();
    assert_eq!(sources, ["core.2"]);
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
fn the_command_ends_as_it_chooses_on_sigterm_and_dies_with_watch_on_sigkill() {
    let script = "trap 'exit 5' TERM; echo $$ >pid; echo ready; while :; do sleep 0.1; done";
    let folder = TempDir::new().unwrap();
    let job = Running::start(watch(folder.path(), &[], script).stderr(Stdio::null()));
    job.signal(Signal::SIGTERM);
    assert_eq!(job.finish().0, Some(5));
    drop(Running::start(&mut watch(folder.path(), &[], script)));
    eventually(|| !is_alive(&std::fs::read_to_string(folder.path().join("pid")).unwrap()));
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
fn a_daemon_that_holds_the_pipe_is_left_running_and_not_waited_for() {
    let left = outcome("sleep 1000 & echo $!");
    assert!(left.code == Some(0) && is_alive(&left.stdout));
    nix::sys::signal::kill(Pid::from_raw(left.stdout.trim().parse().unwrap()), Signal::SIGKILL)
        .unwrap();
    assert_eq!(outcome("while echo chatter; do sleep 0.05; done &").code, Some(0));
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
fn the_time_limit_is_read_from_pbs_or_from_the_flag() {
    let qstat = "#!/bin/sh\necho '    resources_used.walltime = 00:59:58'\necho '    Resource_List.walltime = 01:00:00'\n";
    let folder = folder_with(&[("qstat", qstat)]);
    assert!(
        Command::new("chmod")
            .arg("+x")
            .arg(folder.path().join("qstat"))
            .status()
            .unwrap()
            .success()
    );
    let path = format!("{}:{}", folder.path().display(), std::env::var("PATH").unwrap());
    for (flag, id) in [(&[][..], "12.server"), (&["--deadline", "2s"], "")] {
        let options = [&QUICKLY[..], flag, &["--kill"]].concat();
        let mut command = watch(folder.path(), &options, "while echo step; do sleep 0.1; done");
        let ended: Outcome =
            command.env("PBS_JOBID", id).env("PATH", &path).output().unwrap().into();
        assert!(
            ended.code == Some(124) && ended.stderr.contains("before the time limit"),
            "{}",
            ended.stderr
        );
    }
}
