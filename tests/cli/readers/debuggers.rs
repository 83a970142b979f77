//! gdb, lldb, eu-stack, dbx, pstack and macOS crash reports.

use super::*;

#[test]
fn gdb_names_keep_operators_and_lose_parameters() {
    let process = only_process(
        "Program received signal SIGSEGV, Segmentation fault.
#0  operator< <char> (a=..., b=\"x) at y\") at /usr/include/string.h:25
#1  0x00401a10 in std::function<void ()>::operator() (this=0x7ffc10) at function.h:591
#2  0x00401b10 in (anonymous namespace)::fill(int) const [clone .cold] () from /opt/libgrid.so
#3  0x00401c10 in void grid::apply<int>(int) ()
#4  0x00401d10 in ?? ()
#5  0x00401e10 in __solver_MOD_step (
    n=3)
    at step.f90:12",
    );
    assert_eq!(
        crashed_stack(&process),
        "operator< <char> < std::function<void ()>::operator() < (anonymous namespace)::fill \
         < grid::apply<int> < ? < solver::step"
    );
    let frames = &crashed(&process).unwrap()["frames"];
    assert_eq!(frames[0]["file"], "/usr/include/string.h");
    assert_eq!(frames[2]["module"], "/opt/libgrid.so");
    assert_eq!((&frames[5]["line"], &frames[5]["log_line"]), (&12.into(), &7.into()));
}

#[test]
fn gdb_frames_that_share_a_line_are_parted() {
    let process = only_process("#0 0x00401a10 in wait_for () #1 0x00401b10 in main () at a.c:3");
    assert_eq!(stack(&threads(&process)[0]), "wait_for < main");
}

#[test]
fn the_thread_that_took_the_signal_is_shown_once_and_crashed() {
    let process = only_process(
        "Thread 2 \"solver\" received signal SIGSEGV, Segmentation fault.
[Switching to Thread 0x7f00 (LWP 71)]
0x00401a10 in Grid::at (this=0x0, i=3) at grid.cc:9
9\t  return cells[i];
(gdb) bt
#0  0x00401a10 in Grid::at (this=0x0, i=3) at grid.cc:9
#1  0x00401b10 in work () at grid.cc:20
(gdb) up
#1  0x00401b10 in work () at grid.cc:20
(gdb) thread apply all bt
Thread 2 (Thread 0x7f00 (LWP 71) \"solver\"):
#0  0x00401a10 in Grid::at (this=0x0, i=3) at grid.cc:9
#1  0x00401b10 in work () at grid.cc:20
Thread 1 (Thread 0x7e00 (LWP 70) \"solver\"):
#0  0x00402a10 in pthread_join () from /lib64/libpthread.so.0
#1  0x00402b10 in main () at grid.cc:30",
    );
    assert_eq!((threads(&process).len(), &process["pid"]), (2, &70.into()));
    assert_eq!(crashed(&process).unwrap()["id"], 71);
    assert_eq!(fact(&process, "null-argument")["name"], "this");
}

#[test]
fn an_interrupted_process_has_not_crashed() {
    let process = only_process(
        "Program received signal SIGINT, Interrupt.
0x00401a10 in poll () from /lib64/libc.so.6
(gdb) bt
#0  0x00401a10 in poll () from /lib64/libc.so.6
#1  0x00401b10 in main ()",
    );
    assert!(crashed(&process).is_none() && process["signal"].is_null());
}

#[test]
fn a_handlers_argument_names_the_first_signal() {
    let process = only_process(
        "Program terminated with signal SIGABRT, Aborted.
#0  0x00401a10 in abort () from /lib64/libc.so.6
#1  0x00401b10 in on_fault (sig=8) at a.c:4
#2  <signal handler called>
#3  0x00401c10 in mean (n=0) at a.c:9",
    );
    let frame = &crashed(&process).unwrap()["frames"][3];
    assert_eq!((&frame["interrupted"], &frame["signal"]["name"]), (&true.into(), &"SIGFPE".into()));
}

#[test]
fn siginfo_gives_the_code_and_the_address() {
    let process = only_process(
        "Program received signal SIGBUS, Bus error.
0x00401a10 in load (p=0x7f03) at a.c:4
(gdb) p $_siginfo.si_code
$1 = 1
(gdb) p $_siginfo._sifields._sigfault.si_addr
$2 = (void *) 0x7f03",
    );
    assert_eq!(process["signal"]["code"], "BUS_ADRALN");
    assert_eq!(process["signal"]["address"], "0x7f03");
    assert_eq!(crashed_stack(&process), "load");
}

#[test]
fn a_printed_mutex_names_its_owner() {
    let process = only_process(
        "Thread 1 (Thread 0x7e00 (LWP 70)):
#0  0x00401a10 in __lll_lock_wait (futex=0x6010 <table_lock>, private=0) at lowlevellock.c:52
#1  0x00401b10 in main () at a.c:9
(gdb) p table_lock
$1 = {__data = {__lock = 2, __count = 0, __owner = 71, __nusers = 1}}",
    );
    let wait = &threads(&process)[0]["waits_for"];
    assert_eq!((&wait["name"], &wait["owner"]), (&"table_lock".into(), &71.into()));
}

#[test]
fn headings_part_the_ranks_of_one_file() {
    let stack = "#0  0x00401a10 in PMPI_Recv () from /opt/libmpi.so\n#1  0x00401b10 in main ()\n";
    let all = processes(&format!("=== rank 3 (pid 70) on cn01 ===\n{stack}\nRank 4:\n{stack}"));
    let who: Vec<_> = all.iter().map(|process| (&process["rank"], &process["host"])).collect();
    assert_eq!(who, [(&3.into(), &"cn01".into()), (&4.into(), &Value::Null)]);
}

#[test]
fn thread_one_ends_a_process_that_has_no_heading() {
    let thread = |number, id| {
        format!(
            "Thread {number} (Thread 0x7e00 (LWP {id})):\n#0  0x004010 in poll ()\n#1  0x004020 in run ()\n"
        )
    };
    let all = processes(&[thread(2, 71), thread(1, 70), thread(2, 81), thread(1, 80)].concat());
    assert_eq!(all.iter().map(|process| &process["pid"]).collect::<Vec<_>>(), [70, 80]);
}

#[test]
fn shared_libraries_place_frames_that_show_only_a_source_file() {
    let process = only_process(
        "#0  0x00007f1110 in close (fd=3) at wrap.c:10
#1  0x0000401b10 in main () at a.c:9
From                To                  Syms Read   Shared Object Library
0x00007f1000  0x00007f2000  Yes (*)     /opt/libwrap.so",
    );
    let frames = &threads(&process)[0]["frames"];
    assert_eq!(
        (&frames[0]["module"], &frames[1]["module"]),
        (&"/opt/libwrap.so".into(), &Value::Null)
    );
}

#[test]
fn lldb_gives_the_fault_and_inlined_frames() {
    let process = only_process(
        "Process 70 stopped
* thread #1, name = 'solver', stop reason = signal SIGSEGV: invalid address (fault address: 0x8)
    frame #0: 0x00401a10 solver`step [inlined] Grid::operator=(this=0x0, o=(a = 1)) at grid.h:4:3 [opt]
(lldb) bt all
* thread #1, name = 'solver', stop reason = signal SIGSEGV: invalid address (fault address: 0x8)
  * frame #0: 0x00401a10 solver`step [inlined] Grid::operator=(this=0x0, o=(a = 1)) at grid.h:4:3 [opt]
    frame #1: 0x00401a10 solver`step(n=3) at a.cc:9:1 [opt]
    frame #2: 0x00401b10 libc.so.6`___lldb_unnamed_symbol71 + 26
  thread #2, name = 'solver'
    frame #0: 0x00402a10 libc.so.6`poll + 79",
    );
    assert_eq!(crashed_stack(&process), "Grid::operator= < step < ?");
    assert_eq!((threads(&process).len(), &process["signal"]["address"]), (2, &"0x8".into()));
}

#[test]
fn the_first_thread_of_a_core_crashed_in_eu_stack() {
    let process = only_process(
        "PID 70 - core\nTID 71:\n#0  0x00401a10     fill - solver\n    /src/a.c:6:43\n#1  0x00401b10 - 1\n\
         TID 70:\n#0  0x00402a10 _ZN4grid4waitEv",
    );
    assert_eq!(crashed_stack(&process), "fill < ?");
    assert_eq!(crashed(&process).unwrap()["frames"][0]["line"], 6);
    assert_eq!(stack(&threads(&process)[1]), "grid::wait");
}

#[test]
fn systemd_coredump_is_read_like_eu_stack() {
    let process = only_process(
        "Message: Process 70 (solver) of user 1000 dumped core.\n\nStack trace of thread 70:
#0  0x00007f0000001a10 fill (libgrid.so + 0x1a10)\n#1  0x0000550000001b10 n/a (solver + 0x1b10)",
    );
    assert_eq!((crashed_stack(&process).as_str(), &process["pid"]), ("fill < ?", &70.into()));
    assert_eq!(crashed(&process).unwrap()["frames"][1]["offset"], "0x1b10");
}

#[test]
fn dbx_gives_the_signal_that_a_handler_caught() {
    let process = only_process(
        "t@1 (l@1) program terminated by signal ABRT (Abort)
(dbx) where
current thread: t@1
  [1] abort(0x0, 0x1), at 0xff2c1a10
  ---- called from signal handler with signal 10 (SIGBUS) ------
=>[2] decode(p = 0x1003 \"a\"), line 18 in \"a.c\"",
    );
    assert_eq!(crashed_stack(&process), "abort < !decode");
    assert_eq!(crashed(&process).unwrap()["frames"][1]["signal"]["name"], "SIGBUS");
}

#[test]
fn pstack_marks_the_thread_that_handles_a_fault() {
    let process = only_process(
        "core 'core' of 70:\t./solver -n 4
-----------------  lwp# 1 / thread# 1  --------------------
 ff2c4a10 __lwp_wait (2, ffbffb0c, 0, 0, 0, 0) + 4
 00010b50 _start   (0, 0, 0, 0, 0, 0) + 5c
-----------------  lwp# 2 / thread# 2  --------------------
 ff2c5a10 _lwp_kill (6, 0, 0, 0, 0, 0) + 8
 --- called from signal handler with signal 10 (SIGBUS) ---
 00010c10 decode   (21003, 0, 0, 0, 0, 0) + 1c
 00010d10 ???????? (0, 0, 0, 0, 0, 0)",
    );
    assert_eq!(crashed_stack(&process), "_lwp_kill < !decode < ?");
    assert_eq!((&process["os"], &process["pid"]), (&"solaris".into(), &70.into()));
}

#[test]
fn a_mach_exception_becomes_a_signal() {
    let process = only_process(
        "Process:               solver [70]
Code Type:             ARM-64 (Native)
Exception Type:        EXC_BAD_ACCESS (SIGSEGV)
Exception Codes:       KERN_INVALID_ADDRESS at 0x0000000000000018

Thread 0 Crashed::  Dispatch queue: com.apple.main-thread
0   libgrid.dylib   0x1004e6510 grid::fill(int) + 52 (grid.cc:19)
1   solver          0x100003f50 main + 20",
    );
    assert_eq!(crashed_stack(&process), "grid::fill < main");
    assert_eq!(
        (&process["signal"]["address"], &process["arch"]),
        (&"0x18".into(), &"aarch64".into())
    );
}

#[test]
fn a_gdb_stack_after_a_jvm_banner_is_read_too() {
    let all = processes(
        "# A fatal error has been detected by the Java Runtime Environment:
#  SIGSEGV (0xb) at pc=0x00401a10, pid=70, tid=71
(gdb) bt
#0  0x00401a10 in fill () at a.c:3
#1  0x00401b10 in main () at a.c:9",
    );
    assert_eq!(stack(&threads(&all[1])[0]), "fill < main");
}

#[test]
fn a_fault_that_the_program_survives_is_no_crash() {
    let log = "Program received signal SIGSEGV, Segmentation fault.\n0x00401a10 in ?? ()\n(gdb) c\n\
               [Inferior 1 (process 70) exited normally]";
    assert!(processes(log).is_empty());
}

#[test]
fn a_bare_stack_takes_the_signal_that_the_shell_reported() {
    let frames =
        "(gdb) bt\n#0  0x00401a10 in fill () at a.c:3\n#1  0x00401b10 in main () at a.c:9\n";
    let process = only_process(&format!("Bus error (core dumped)\n{frames}"));
    assert_eq!(
        (crashed_stack(&process).as_str(), &process["signal"]["name"]),
        ("fill < main", &"SIGBUS".into())
    );
    let attached =
        only_process(&format!("Bus error (core dumped)\nAttaching to process 70\n{frames}"));
    assert!(crashed(&attached).is_none());
}
