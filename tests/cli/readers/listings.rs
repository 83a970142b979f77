//! Accounting records, symbol tables, the environment and echoed scripts.

use super::*;
use crate::run::root_cause;

#[test]
fn sacct_columns_survive_empty_cells() {
    let report = read(
        "JobID           JobName  Partition  Timelimit    Elapsed     ReqMem     MaxRSS      State ExitCode
------------ ---------- ---------- ---------- ---------- ---------- ---------- ---------- --------
4410             solver    compute 1-00:00:00   00:41:07        16G                FAILED    137:0
4410.batch        batch                         00:41:07             16770112K     FAILED    137:0
4410.extern      extern                         00:41:08                     0  COMPLETED      0:0",
    );
    let job = fact(&report, "job-ended");
    assert_eq!((&job["time"], &job["time_limit"]), (&"00:41:07".into(), &"24:00:00".into()));
    assert_eq!((&job["reached"], &job["signal"]), (&"memory".into(), &"SIGKILL".into()));
    assert_eq!(root_cause(&report)["cause"], "out-of-memory");
}

#[test]
fn status_271_is_a_time_limit_only_when_the_time_is_used_up() {
    let cause = |used| {
        let log = format!(
            "03/01/2024 10:00:02  A    user=kim Resource_List.walltime=02:00:00 Exit_status=271 resources_used.walltime={used}"
        );
        root_cause(&read(&log))["cause"].clone()
    };
    assert_eq!([cause("02:00:31"), cause("00:12:00")], ["walltime", "cancelled"]);
}

#[test]
fn bjobs_gives_use_against_the_limit() {
    let report = read(
        "Job <4410>, User <kim>, Status <EXIT>, Queue <normal>
 RUNLIMIT
 120.0 min
 MEMLIMIT
      4 G
Fri Mar  1 10:00:02: Exited with exit code 130. The CPU time used is 812.0 seconds.
 MAX MEM: 4 Gbytes;  AVG MEM: 2.1 Gbytes",
    );
    assert_eq!(fact(&report, "job-ended")["memory_limit"], "4.0 GiB");
    assert_eq!(root_cause(&report)["cause"], "out-of-memory");
}

#[test]
fn a_finished_jobs_record_is_no_failure() {
    let log = "Job ID: 4410\nState: COMPLETED (exit code 0)\nMemory Utilized: 15.99 GB\nMemory Efficiency: 99.94% of 16.00 GB";
    let report = read(log);
    assert_eq!(fact(&report, "job-ended")["state"], "COMPLETED");
    assert!(root_cause(&report).is_null());
}

#[test]
fn symbol_tables_read_the_same_without_line_breaks() {
    let log = "$ objdump -T solver\n0000000000004044 g    DO .bss\t0000000000000004  Base        mesh_cells\n\
               $ objdump -T libmesh.so\n000000000000400c g    DO .bss\t0000000000000004  Base        .protected mesh_cells\n";
    for log in [log.into(), log.replace('\n', " ")] {
        assert_eq!(fact(&read(&log), "defined-twice")["proof"], "protected", "{log}");
    }
}

#[test]
fn two_definitions_alone_are_no_cause() {
    let report = read(
        "$ nm -A solver libmesh.so\nsolver:0000000000004044 B mesh_cells\nlibmesh.so:000000000000400c B mesh_cells",
    );
    assert_eq!(fact(&report, "defined-twice")["proof"], "none");
    assert!(root_cause(&report).is_null());
}

#[test]
fn the_environment_marks_an_interposer_and_ps_a_parent() {
    let process = only_process(
        "$ ps -ef
UID   PID  PPID  C STIME TTY  TIME CMD
kim    71    70  0 10:00 ?    00:00:00 ./solver
$ env | grep LD_
LD_PRELOAD=/opt/libwrap.so.1
$ gstack 71
#0  0x00007f1110 in record (fd=3) at wrap-posix.c:10
#1  0x0000401b10 in main () at a.c:9",
    );
    assert_eq!(process["parent_pid"], 70);
    let frames = &threads(&process)[0]["frames"];
    assert_eq!((&frames[0]["interposer"], &frames[1]["interposer"]), (&true.into(), &Value::Null));
}

#[test]
fn a_preload_that_the_loader_ignored_is_none() {
    let report = read(
        "LD_PRELOAD=/opt/libwrap.so\n\
         ERROR: ld.so: object '/opt/libwrap.so' from LD_PRELOAD cannot be preloaded: ignored.",
    );
    assert!(fact(&report, "preload").is_null());
}

#[test]
fn echoed_commands_report_nothing() {
    let message = "srun: error: cn01: task 0: Segmentation fault (core dumped)";
    assert_eq!(root_cause(&read(message))["cause"], "invalid-access");
    for log in [
        format!("+ grep -c '{message}' old.log"),
        format!("# LSBATCH: User input\nlogger {message}"),
    ] {
        assert!(root_cause(&read(&log)).is_null(), "{log}");
    }
}
