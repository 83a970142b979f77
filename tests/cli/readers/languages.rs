//! Python and the JVM.

use super::*;
use crate::run::root_cause;

const TRACEBACK: &str = "Traceback (most recent call last):\n";

#[test]
fn a_chain_of_python_exceptions_is_one_failure() {
    let process = only_process(&format!(
        "{TRACEBACK}  File \"a.py\", line 9, in find\n    return table[key]\nKeyError: 'x'\n\n\
         During handling of the above exception, another exception occurred:\n\n\
         {TRACEBACK}  File \"a.py\", line 20, in <module>\n    find(key)\n  File \"a.py\", line 11, in find\n    \
         raise Missing(key)\ngrid.Missing: x"
    ));
    assert_eq!(crashed_stack(&process), "find < <module>");
    let exception = fact(&process, "exception");
    assert_eq!(
        (&exception["type"], &exception["first_type"]),
        (&"grid.Missing".into(), &"KeyError".into())
    );
}

#[test]
fn a_traceback_that_starts_in_a_function_was_caught() {
    let report = read(&format!(
        "{TRACEBACK}  File \"a.py\", line 9, in load\n    open(cache)\n\
         FileNotFoundError: [Errno 2] No such file or directory: 'cache'\nrecomputing\nstep 1\nstep 2\nall done"
    ));
    assert_eq!(report["processes"], serde_json::json!([]));
    assert!(root_cause(&report).is_null());
}

#[test]
fn logging_on_both_sides_shows_a_catch_at_the_top_level() {
    let traceback = format!(
        "{TRACEBACK}  File \"a.py\", line 9, in <module>\n    fetch()\nTimeoutError: slow\n"
    );
    assert!(processes(&format!("WARNING retrying\n{traceback}INFO fetched")).is_empty());
    assert_eq!(processes(&format!("WARNING retrying\n{traceback}")).len(), 1);
}

#[test]
fn a_pool_workers_frames_come_first() {
    let process = only_process(&format!(
        "multiprocessing.pool.RemoteTraceback:\n\"\"\"\n{TRACEBACK}  File \"a.py\", line 3, in work\n    1 / n\n\
         ZeroDivisionError: division by zero\n\"\"\"\n\nThe above exception was the direct cause of the following exception:\n\n\
         {TRACEBACK}  File \"a.py\", line 9, in <module>\n    pool.map(work, jobs)\nZeroDivisionError: division by zero"
    ));
    assert_eq!(crashed_stack(&process), "work < <module>");
}

#[test]
fn faulthandler_marks_the_current_thread_only_on_a_fault() {
    let stacks = "Thread 0x7e00 (most recent call first):\n  File \"t.py\", line 3 in wait\n\n\
                  Current thread 0x7f00 (most recent call first):\n  File \"a.py\", line 5 in fit\n";
    let native = "Current thread's C stack trace (most recent call first):\n  Binary file \"python\" [0x4a10]";
    let process =
        only_process(&format!("Fatal Python error: Segmentation fault\n\n{stacks}\n{native}"));
    assert_eq!(process["threads"].as_array().unwrap().len(), 2);
    assert_eq!(
        (crashed_stack(&process).as_str(), &process["signal"]["name"]),
        ("fit", &"SIGSEGV".into())
    );
    assert!(crashed(&only_process(&format!("Timeout (0:10:00)!\n{stacks}"))).is_none());
}

#[test]
fn a_crash_report_keeps_native_and_java_frames_apart() {
    let process = only_process(
        "# A fatal error has been detected by the Java Runtime Environment:
#
#  SIGSEGV (0xb) at pc=0x00007f0000001118, pid=70, tid=0x00007f67eb450700
#
# Java VM: OpenJDK 64-Bit Server VM (25.292-b10 mixed mode linux-ppc64le compressed oops)
# Problematic frame:
# C  [libgrid.so+0x1118]  fill+0xf

Current thread (0x00007f18):  JavaThread \"main\" [_thread_in_native, id=71, stack(0x7e0000100000,0x7e0000200000)]
siginfo: si_signo: 11 (SIGSEGV), si_code: 2 (SEGV_ACCERR), si_addr: 0x00007e0000100ff8
Stack: [0x00007e0000100000,0x00007e0000200000],  sp=0x00007e0000101000,  free space=4k
Native frames: (J=compiled Java code, j=interpreted, Vv=VM code, C=native code)
C  [libgrid.so+0x1118]  fill+0xf  (grid.c:12)

Java frames: (J=compiled Java code, j=interpreted, Vv=VM code)
J 412% c2 org.example.Grid.fill(I)V java.base@17 (22 bytes) @ 0x00007f10 [0x00007f00+0x10]
j  org.example.Main.main([Ljava/lang/String;)V+4

Dynamic libraries:
7f0000000000-7f0000002000 r-xp 00000000 fd:00 1318204      /opt/libgrid.so",
    );
    assert_eq!(crashed_stack(&process), "fill");
    assert_eq!(stack(&threads(&process)[1]), "org.example.Grid.fill < org.example.Main.main");
    assert_eq!(crashed(&process).unwrap()["frames"][0]["module"], "/opt/libgrid.so");
    assert_eq!(process["arch"], "ppc64le");
    assert_eq!(fact(&process, "fault-address")["kind"], "stack-edge");
}

#[test]
fn a_banner_without_frames_is_a_process() {
    let process = only_process(
        "# A fatal error has been detected by the Java Runtime Environment:\n#\n\
         #  SIGBUS (0xa) at pc=0xfffffffee3210bfc, pid=70, tid=2",
    );
    assert_eq!(
        (&process["signal"]["name"], &process["signal"]["number"]),
        (&"SIGBUS".into(), &10.into())
    );
}

#[test]
fn a_thread_dump_says_who_holds_each_monitor() {
    let thread = |name, nid, wanted, held| {
        format!(
            "\"{name}\" #1 prio=5 tid=0x00007f5d nid={nid} waiting for monitor entry  [0x00007f5d2edfe000]\n\
             \tat org.example.Bank.move(Bank.java:2)\n\t- waiting to lock <{wanted}> (a java.lang.Object)\n\
             \t- locked <{held}> (a java.lang.Object)\n\n"
        )
    };
    let report = read(
        &[thread("main", "0x46", "0x6a10", "0x6a20"), thread("w1", "71", "0x6a20", "0x6a10")]
            .concat(),
    );
    let owners: Vec<_> = threads(&report["processes"][0])
        .iter()
        .map(|thread| &thread["waits_for"]["owner"])
        .collect();
    assert_eq!(owners, [71, 70]);
    assert_eq!(root_cause(&report)["cause"], "lock-deadlock");
}

#[test]
fn a_java_exception_shows_its_innermost_cause_and_a_logged_one_nothing() {
    let trace = "java.lang.IllegalStateException: no grid
\tat org.example.Main.run(Main.java:20)
\tat org.example.Main.main(Main.java:9)
Caused by: java.lang.NullPointerException
\tat java.base/java.util.Objects.requireNonNull(Objects.java:209)
\t... 1 more";
    let process = only_process(&format!("Exception in thread \"main\" {trace}"));
    assert_eq!(crashed_stack(&process), "java.util.Objects.requireNonNull < org.example.Main.main");
    assert_eq!(fact(&process, "exception")["first_type"], "java.lang.NullPointerException");
    assert!(processes(trace).is_empty());
}

#[test]
fn a_caught_exception_is_the_cause_only_if_the_program_then_ends() {
    let traceback = format!(
        "{TRACEBACK}  File \"a.py\", line 9, in step\n    cells[i]\nIndexError: out of range\n"
    );
    assert!(root_cause(&read(&format!("{traceback}step 2\n"))).is_null());
    assert_eq!(root_cause(&read(&traceback))["confidence"], "possible");
    let report =
        read(&format!("{traceback}application called MPI_Abort(MPI_COMM_WORLD, 1) - process 3"));
    assert_eq!(root_cause(&report)["cause"], "uncaught-exception");
    assert_eq!(root_cause(&report)["blame"]["function"], "step");
}

#[test]
fn a_caught_exception_stays_out_of_the_next_traceback() {
    let report = read(&format!(
        "{TRACEBACK}  File \"a.py\", line 9, in load\nFileNotFoundError: [Errno 2] No such file or directory: 'cache'\n\
         recomputing\nstep 1\n{TRACEBACK}  File \"a.py\", line 20, in <module>\nKeyError: 'x'"
    ));
    assert_eq!(report["processes"][0]["span"], serde_json::json!([6, 8]));
}

#[test]
fn py_spy_shows_a_running_process() {
    let process = only_process(
        "Process 70: python train.py\nPython v3.10.12 (/usr/bin/python3.10)\n\n\
         Thread 70 (idle): \"MainThread\"\n    poll (libc.so.6)\n    main (train.py:88)",
    );
    assert_eq!(
        (stack(&threads(&process)[0]).as_str(), &process["pid"]),
        ("poll < main", &70.into())
    );
}
