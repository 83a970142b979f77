//! `hpcdiag snapshot`, on processes that each test starts.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::run::{Outcome, hpcdiag, report, root_cause, run};
use crate::running::{Running, built, built_with, eventually};

const QUICKLY: [&str; 2] = ["--interval", "200ms"];

fn waiting(way: &str, states: &str) -> (TempDir, Running) {
    let folder = built("waits");
    let process = Running::start(Command::new(folder.path().join("waits")).arg(way));
    eventually(|| process.states().starts_with(states));
    (folder, process)
}

fn snapshot(arguments: &[&str]) -> Value {
    report(Path::new("."), &[&["snapshot"], arguments].concat())
}

fn glance(process: &Running) -> Value {
    snapshot(&[&process.pid(), "--samples", "1"])
}

fn threads(report: &Value) -> &[Value] {
    report["processes"][0]["threads"].as_array().unwrap()
}

fn functions(thread: &Value) -> Vec<&str> {
    let frames = thread["frames"].as_array().unwrap().iter();
    frames.filter_map(|frame| frame["function"].as_str()).collect()
}

/// One rank for each way, of a job of this size.
pub fn job(folder: &Path, id: &str, size: usize, ways: &[&str]) -> Vec<Running> {
    let start = |(rank, way): (usize, &&str)| {
        let mut command = Command::new(folder.join("ranks"));
        command.arg(way).env("PMI_RANK", rank.to_string()).env("PMI_SIZE", size.to_string());
        let process = Running::start(command.env("PBS_JOBID", format!("{id}.server")));
        eventually(|| process.states() == "S");
        process
    };
    ways.iter().enumerate().map(start).collect()
}

fn snapshot_of(ranks: &[Running]) -> Value {
    let pids: Vec<String> = ranks.iter().map(Running::pid).collect();
    let pids: Vec<&str> = pids.iter().map(String::as_str).collect();
    snapshot(&[&pids[..], &QUICKLY].concat())
}

#[test]
fn a_process_shows_its_stack_and_its_system_call_and_runs_on() {
    let (_folder, process) = waiting("input", "S");
    let report = snapshot(&[&process.pid(), "--samples", "2", "--interval", "10ms"]);
    let (seen, thread) = (&report["processes"][0], &threads(&report)[0]);
    assert_eq!(
        (&seen["origin"], &seen["parent_pid"]),
        (&json!("live"), &json!(std::process::id()))
    );
    assert!(functions(thread).windows(2).any(|pair| pair == ["await_input", "main"]));
    assert_eq!(thread["blocked"]["syscall"], "read");
    assert!(thread["blocked"]["file"].as_str().unwrap().starts_with("pipe:"));
    assert!(seen["samples"][0]["seconds_before_last"].as_f64().unwrap() > 0.0);
    assert!(root_cause(&report).is_null());
    assert_eq!(report["diagnoses"][0]["rule"], "job-sleeps");
    assert_eq!(process.finish(), (Some(0), "0 signals\n".into()));
}

#[test]
fn every_stack_of_a_busy_thread_is_one_that_it_had() {
    let (_folder, process) = waiting("busy", "");
    let report = snapshot(&[&process.pid(), "--samples", "30", "--interval", "1ms"]);
    let chains =
        [&["short_inner", "short_outer"][..], &["long_inner", "long_middle", "long_outer"]];
    for sample in report["processes"][0]["samples"].as_array().unwrap() {
        let thread = &sample["threads"][1];
        let names = functions(thread);
        let inner = names.iter().position(|name| *name == "alternate").map(|at| &names[..at]);
        let is_real = inner.is_some_and(|inner| chains.iter().any(|chain| chain.ends_with(inner)));
        assert!(is_real && thread["stopped_early"].is_null(), "{thread}");
    }
}

#[test]
fn three_samples_are_taken_and_a_sleep_that_they_interrupt_is_no_movement() {
    for way in ["nanosleep", "select"] {
        let (_folder, process) = waiting(way, "S");
        let report = snapshot(&[&process.pid(), "--interval", "10ms"]);
        assert_eq!(report["processes"][0]["samples"].as_array().unwrap().len(), 2);
        assert_eq!(report["diagnoses"][0]["rule"], "job-sleeps", "{way}");
    }
}

#[test]
fn a_job_in_which_nothing_moves_is_never_headed_no_failure() {
    for (way, states, words) in
        [("input", "S", "sleeps in read"), ("flag", "R", "spins in await_flag")]
    {
        let (folder, process) = waiting(way, states);
        let text = run(folder.path(), &["snapshot", &process.pid(), "--interval", "10ms"]).stdout;
        let headline = text.lines().next().unwrap();
        assert!(headline.starts_with("The job stands still") && headline.contains(words), "{text}");
    }
}

#[test]
fn arguments_are_shown_only_on_request() {
    let (_folder, process) = waiting("input", "S");
    let of_main = |flags: &[&str]| {
        let report = snapshot(&[&[&process.pid(), "--samples", "1"], flags].concat());
        let mut frames = threads(&report)[0]["frames"].as_array().unwrap().iter();
        frames.find(|frame| frame["function"] == "main").unwrap()["arguments"][0].clone()
    };
    assert_eq!(of_main(&["--args"]), json!({"name": "argc", "value": "2"}));
    assert!(of_main(&[]).is_null());
}

#[test]
fn calls_that_a_stop_would_cut_short_are_not_disturbed() {
    let (_folder, process) = waiting("fragile", "SSSSS");
    let report = snapshot(&[&process.pid(), "--samples", "3", "--interval", "10ms"]);
    if cfg!(target_arch = "x86_64") {
        for waiter in ["await_events", "await_message", "await_reader", "await_morning"] {
            let thread = threads(&report).iter().find(|it| functions(it).contains(&waiter));
            assert!(thread.unwrap()["stopped_early"].is_null(), "{waiter}");
        }
    }
    assert_eq!(process.finish().0, Some(0));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn threads_that_go_in_and_out_of_such_calls_get_no_short_write_and_no_eintr() {
    let (_folder, process) = waiting("hurried", "");
    snapshot(&[&process.pid(), "--samples", "30", "--interval", "1ms"]);
    assert_eq!(process.finish().0, Some(0));
}

#[test]
fn a_deadlock_is_certain_and_names_its_locks() {
    let (_folder, process) = waiting("deadlock", "SSS");
    let report = glance(&process);
    let cause = root_cause(&report);
    assert_eq!((&cause["rule"], &cause["confidence"]), (&json!("lock-cycle"), &json!("certain")));
    assert!(cause["explanation"].as_str().unwrap().contains("for left, held by thread"));
}

#[test]
fn an_openmp_lock_that_was_left_set_is_a_deadlock() {
    let folder = built_with("team", &["-fopenmp"]);
    let process = Running::start(&mut Command::new(folder.path().join("team")));
    eventually(|| process.states() == "SSS");
    let report = snapshot(&[&process.pid(), "--interval", "10ms"]);
    let cause = root_cause(&report);
    assert_eq!(cause["rule"], "openmp-lock-never-released", "{}", report["diagnoses"]);
    assert_eq!(cause["blame"]["function"], "add_to_tally");
}

#[test]
fn a_child_that_inherited_a_lock_is_a_deadlock() {
    let (_folder, process) = waiting("heir", "SS");
    let report = snapshot(&[&process.pid(), "--interval", "100ms"]);
    let cause = root_cause(&report);
    assert_eq!(cause["cause"], "lock-deadlock", "{}", report["diagnoses"]);
    assert_eq!(cause["blame"]["function"], "fork_under_a_lock");
}

#[test]
fn threads_that_come_and_go_around_a_lock_are_no_fault() {
    let (_folder, process) = waiting("churn", "");
    for _ in 0..5 {
        let report = snapshot(&[&process.pid(), "--samples", "4", "--interval", "5ms"]);
        assert!(root_cause(&report).is_null(), "{}", root_cause(&report));
    }
    assert_eq!(process.finish().0, Some(0));
}

#[test]
fn no_signal_is_lost_and_nothing_stays_stopped_even_if_hpcdiag_is_killed() {
    let (folder, process) = waiting("signals", "");
    let arguments = ["snapshot", &process.pid(), "--samples", "100", "--interval", "1ms"];
    assert_eq!(run(folder.path(), &arguments).code, Some(0));
    for round in 0..10 {
        let mut look = hpcdiag(folder.path(), &arguments).stdout(Stdio::null()).spawn().unwrap();
        eventually(|| process.states().contains('t') || look.try_wait().unwrap().is_some());
        std::thread::sleep(Duration::from_micros(50 * round));
        look.kill().unwrap();
        look.wait().unwrap();
        assert!(!process.states().contains(['t', 'T']));
    }
    assert_eq!(process.finish().0, Some(0));
}

#[test]
fn a_stopped_process_stays_stopped() {
    let (_folder, process) = waiting("input", "S");
    process.signal(Signal::SIGSTOP);
    eventually(|| process.states() == "T");
    let report = glance(&process);
    assert!(functions(&threads(&report)[0]).contains(&"await_input"));
    eventually(|| process.states() == "T");
    process.signal(Signal::SIGCONT);
    assert_eq!(process.finish().0, Some(0));
}

#[test]
fn an_uninterruptible_thread_is_reported_and_its_child_is_read() {
    let (_folder, process) = waiting("vfork", "D");
    let report = glance(&process);
    let processes = report["processes"].as_array().unwrap();
    let parent = processes.iter().find(|it| it["pid"] == process.0.id()).unwrap();
    assert_eq!(parent["threads"][0]["blocked"]["uninterruptible"], true);
    assert_eq!(processes.len(), 2);
    assert!(report["diagnoses"][0]["title"].as_str().unwrap().contains("sleeps uninterruptibly"));
    assert_eq!(process.finish().0, Some(0));
}

#[test]
fn a_zombie_child_and_a_first_thread_that_has_ended_are_passed_over() {
    for (way, states) in [("zombie", "S"), ("headless", "ZS")] {
        let (_folder, process) = waiting(way, states);
        eventually(|| glance(&process)["processes"].as_array().unwrap().len() == 1);
        assert!(functions(&threads(&glance(&process))[0]).contains(&"await_input"));
    }
}

#[test]
fn a_program_that_was_replaced_keeps_its_own_lines() {
    let (folder, process) = waiting("input", "S");
    std::fs::rename(built("ranks").path().join("ranks"), folder.path().join("waits")).unwrap();
    let report = glance(&process);
    let mut frames = threads(&report)[0]["frames"].as_array().unwrap().iter();
    let own = frames.find(|frame| frame["function"] == "await_input").unwrap();
    assert!(own["file"].as_str().unwrap().ends_with("waits.c"));
}

#[test]
fn a_process_that_is_traced_names_its_tracer() {
    let (_folder, process) = waiting("input", "S");
    let pid = nix::unistd::Pid::from_raw(process.0.id() as i32);
    nix::sys::ptrace::seize(pid, nix::sys::ptrace::Options::empty()).unwrap();
    let outcome = run(Path::new("."), &["snapshot", &process.pid(), "--samples", "1"]);
    assert!(outcome.stderr.contains("already traces it"), "{}", outcome.stderr);
}

#[test]
fn a_missing_process_is_an_error_alone_and_a_warning_among_others() {
    let (folder, process) = waiting("input", "S");
    let alone = run(folder.path(), &["snapshot", "2147483647"]);
    assert_eq!(
        (alone.code, &*alone.stderr),
        (Some(2), "hpcdiag: error: pid 2147483647 does not exist\n")
    );
    let report = snapshot(&["2147483647", &process.pid(), "--samples", "1"]);
    assert!(report["warnings"].as_array().unwrap().iter().any(|it| it["code"] == "process-gone"));
}

#[test]
fn the_rank_that_the_others_wait_for_is_named() {
    let folder = built("ranks");
    for (ways, rule) in [
        (["waits", "reads", "waits"], "straggler-stuck"),
        (["gloo", "reads", "gloo"], "straggler-stuck"),
        (["waits", "leaves", "waits"], "rank-left-early"),
    ] {
        let report = snapshot_of(&job(folder.path(), "1", 3, &ways));
        let cause = root_cause(&report);
        assert_eq!((&cause["rule"], &cause["ranks"]), (&json!(rule), &json!([1])), "{ways:?}");
    }
}

#[test]
fn a_loop_that_looks_the_same_at_each_sample_is_seen_to_move() {
    let folder = built("ranks");
    let report = snapshot_of(&job(folder.path(), "1", 3, &["loops", "reads", "loops"]));
    assert!(root_cause(&report).is_null());
    assert_eq!(report["diagnoses"][0]["rule"], "job-is-moving");
}

#[test]
fn a_rank_that_is_stopped_inside_mpi_is_the_straggler() {
    let folder = built("ranks");
    let ranks = job(folder.path(), "1", 3, &["waits"; 3]);
    ranks[2].signal(Signal::SIGSTOP);
    eventually(|| ranks[2].states() == "T");
    let report = snapshot_of(&ranks);
    let cause = root_cause(&report);
    assert_eq!((&cause["rule"], &cause["ranks"]), (&json!("straggler-stopped"), &json!([2])));
}

/// Runs `snapshot --job` with this script as the launcher, and this node and `far` as the job's.
fn launched(folder: &Path, id: &str, script: &str, timeout: &str) -> Outcome {
    let host = nix::unistd::gethostname().unwrap();
    std::fs::write(folder.join("nodes"), format!("{}\nfar\n", host.display())).unwrap();
    std::fs::write(folder.join("my launcher"), script).unwrap();
    let launcher = ["--launcher", "sh './my launcher' '$(touch pasted)'", "--timeout", timeout];
    let mut command =
        hpcdiag(folder, &[&["snapshot", "--job", id], &launcher[..], &QUICKLY].concat());
    command.env("PBS_NODEFILE", "nodes").output().unwrap().into()
}

#[test]
fn a_launcher_finds_only_the_job_and_a_silent_node_is_named() {
    let (folder, id) = (built("ranks"), format!("7{}", std::process::id()));
    let _ours = job(folder.path(), &id, 2, &["waits", "reads"]);
    let _other = job(folder.path(), &format!("{id}0"), 1, &["reads"]);
    let outcome =
        launched(folder.path(), &id, "shift; echo Welcome; \"$@\" | sed 's/^/n1: /'", "60s");
    assert!(outcome.stdout.starts_with("The job waits for rank 1"), "{}", outcome.stderr);
    assert!(outcome.stdout.contains("of 2 processes"));
    assert!(outcome.stderr.contains("far did not answer"));
    assert!(!folder.path().join("pasted").exists());
}

#[test]
fn a_launcher_that_fails_or_hangs_is_an_error_with_its_own_words() {
    let folder = TempDir::new().unwrap();
    let failed = launched(folder.path(), "1", "echo no route >&2; exit 1", "60s");
    assert!(failed.code == Some(2) && failed.stderr.contains("(no route)"), "{}", failed.stderr);
    let hung = launched(folder.path(), "1", "exec sleep 1000", "1s");
    assert!(hung.code == Some(2) && hung.stderr.contains("in 1 s"), "{}", hung.stderr);
    assert_eq!(run(folder.path(), &["snapshot", "--job", "1; true"]).code, Some(2));
}
