//! Stacks that a dying process prints of itself, and those of memory checkers.

use super::*;

#[test]
fn an_open_mpi_frame_without_a_label_is_placed_by_its_address() {
    let all = processes(
        "[cn01:00070] *** Process received signal ***
[cn01:00071] *** Process received signal ***
[cn01:00070] Signal: Segmentation fault (11)
[cn01:00071] Signal: Segmentation fault (11)
[cn01:00070] [ 0] /lib/libc.so.6(+0x3c050)[0x7e000003c050]
[cn01:00071] [ 0] /lib/libc.so.6(+0x3c050)[0x7f000003c050]
[cn01:00070] [ 1] [cn01:00071] [ 1] ./solver(pack+0x25)[0x560000001025]
./solver(unpack+0x25)[0x550000001125]
[cn01:00070] [ 2] ./solver(main+0x10)[0x550000001210]
[cn01:00071] [ 2] ./solver(main+0x10)[0x560000001210]",
    );
    let stacks: Vec<_> = all.iter().map(crashed_stack).collect();
    assert_eq!(stacks, ["? < !unpack < main", "? < !pack < main"]);
}

#[test]
fn a_general_protection_fault_has_no_address() {
    let process = only_process(
        "[cn01:00070] *** Process received signal ***
[cn01:00070] Signal: Segmentation fault (11)
[cn01:00070] Signal code:  (128)
[cn01:00070] Failing at address: (nil)",
    );
    assert_eq!(process["signal"]["code"], "SI_KERNEL");
    assert!(process["signal"]["address"].is_null());
}

#[test]
fn a_return_address_at_a_functions_start_is_not_that_function() {
    let process = only_process(
        "[cn01:00070] *** Process received signal ***
[cn01:00070] Signal: Aborted (6)
[cn01:00070] [ 0] /lib/libc.so.6(+0x3c050)[0x7e000003c050]
[cn01:00070] [ 1] /lib/libc.so.6(abort+0xd3)[0x7e0000026472]
[cn01:00070] [ 2] ./solver(innocent+0x0)[0x550000001200]",
    );
    assert_eq!(crashed_stack(&process), "? < !abort < ?");
    assert_eq!(crashed(&process).unwrap()["frames"][1]["offset"], "0x26472");
}

#[test]
fn solaris_frames_carry_the_signal_that_stopped_them() {
    let process = only_process(
        "[sun1:00070] *** Process received signal ***
[sun1:00070] Signal: Bus Error (10)
[sun1:00070] Signal code: Invalid address alignment (1)
/lib/sparcv9/libc.so.1:0xd8b98
/opt/libgrid.so:decode+0x1c [ Signal 10 (BUS)]
/home/solver:main+0x20
[sun1:00070] *** End of error message ***",
    );
    assert_eq!(crashed_stack(&process), "? < !decode < main");
    assert_eq!(
        (&process["signal"]["code"], &process["arch"]),
        (&"BUS_ADRALN".into(), &"sparc64".into())
    );
}

#[test]
fn ucx_backtraces_go_to_the_thread_that_announced_them() {
    let all = processes(
        "[cn01:70   :0:70] Caught signal 11 (Segmentation fault: address not mapped to object at address 0x8)
[cn01:71   :0:71] Caught signal 8 (Floating point exception: integer divide by zero)
==== backtrace (tid:     71) ====
 0  /lib/libc.so.6(+0x3c050) [0x7f000003c050]
 1  ./solver(mean+0x12) [0x560000001012]
=================================
==== backtrace (tid:     70) ====
 0 0x0000000000012cf0 __funlockfile()  :0
 1 0x0000000000401b6a fetch()  /src/a.c:118
=================================",
    );
    assert_eq!(
        all.iter().map(crashed_stack).collect::<Vec<_>>(),
        ["__funlockfile < !fetch", "? < !mean"]
    );
    assert_eq!(all[1]["signal"]["code"], "FPE_INTDIV");
}

#[test]
fn a_plain_backtrace_counts_only_after_a_fatal_message() {
    let frames = "/lib64/libc.so.6(+0x81299)[0x7f0000081299]\n./solver(drop+0x10)[0x400610]\n";
    let glibc = "*** Error in `./solver': double free or corruption (out): 0x01c0 ***\n======= Backtrace: =========\n";
    assert_eq!(crashed_stack(&only_process(&format!("{glibc}{frames}"))), "? < drop");
    assert!(processes(&format!("slow call from:\n{frames}")).is_empty());
}

#[test]
fn mvapich_names_the_rank_of_its_backtrace() {
    let process = only_process(
        "[cn01:mpi_rank_3][error_sighandler] Caught error: Segmentation fault (signal 11)
[cn01:mpi_rank_3][print_backtrace]   0: /lib64/libc.so.6(+0x36400) [0x7f0000036400]
[cn01:mpi_rank_3][print_backtrace]   1: ./solver(pack+0x10) [0x400610]",
    );
    assert_eq!((crashed_stack(&process).as_str(), &process["rank"]), ("? < !pack", &3.into()));
}

#[test]
fn interleaved_gfortran_backtraces_are_parted_by_address() {
    let all = processes(
        "Program received signal SIGFPE: Floating-point exception - erroneous arithmetic operation.
Program received signal SIGFPE: Floating-point exception - erroneous arithmetic operation.
Backtrace for this error:
Backtrace for this error:
#0  0x550000001010 in __flux_MOD_east
\tat /src/flux.f90:10
#0  0x560000001020 in __flux_MOD_west
#1  0x550000001110 in sweep_east
#1  0x560000001120 in sweep_west",
    );
    let mut stacks: Vec<_> = all.iter().map(crashed_stack).collect();
    stacks.sort();
    assert_eq!(stacks, ["flux::east < sweep_east", "flux::west < sweep_west"]);
}

#[test]
fn intel_fortran_tells_a_fault_from_a_kill_and_a_warning() {
    let table = "Image              PC                Routine            Line        Source
libpthread-2.17.s  00002B441720F630  Unknown               Unknown  Unknown
solver             000000000058E9F1  flux_mp_east_             219  flux.F90\n";
    let all = processes(&format!(
        "forrtl: warning (406): fort: (1): an array temporary was created\n{table}\
         forrtl: error (73): floating divide by zero\n{table}forrtl: error (78): process killed (SIGTERM)\n{table}"
    ));
    assert_eq!((all.len(), crashed_stack(&all[0]).as_str()), (2, "? < !flux::east"));
    assert_eq!(all[0]["signal"]["code"], "FPE_FLTDIV");
    assert_eq!(all[1]["signal"]["sender"], "other");
}

#[test]
fn a_sanitizers_history_stacks_are_not_the_crash() {
    let process = only_process(
        "==70==ERROR: AddressSanitizer: heap-use-after-free on address 0x6020 at pc 0x4011 bp 0x7ff0 sp 0x7fe0
READ of size 8 at 0x6020 thread T0
    #0 0x4011 in grid::sum(int) const /src/grid.cc:12:5
    #1 0x4021 in _start (/home/solver+0x21) (BuildId: 1f2e)

freed by thread T0 here:
    #0 0x7f11 in free (/lib/libasan.so.8+0xb76a8)
    #1 0x4031 in grid::resize(int) /src/grid.cc:30",
    );
    assert_eq!(crashed_stack(&process), "grid::sum < _start");
    assert_eq!(fact(&process, "sanitizer-error")["freed_in"], "grid::resize (grid.cc:30)");
}

#[test]
fn leaks_and_races_are_no_crash() {
    let log = "==70==ERROR: LeakSanitizer: detected memory leaks
    #0 0x7f11 in malloc (/lib/libasan.so.8+0xb76a8)
WARNING: ThreadSanitizer: data race (pid=70)
    #0 work /src/a.c:7 (solver+0x1294)";
    assert!(processes(log).is_empty());
}

#[test]
fn valgrind_blames_the_write_and_not_a_stray_read_before_it() {
    let process = only_process(
        "==70== Invalid read of size 8
==70==    at 0x4011: strncmp (in /lib/ld.so)
==70==  Address 0x4a40 is 9 bytes inside a block of size 15 alloc'd
==70==
==70== Invalid write of size 8
==70==    at 0x4021: fill (a.c:5)
==70==    by 0x4031: main (a.c:9)
==70==  Address 0x4b60 is 0 bytes after a block of size 96 alloc'd
==70==    at 0x4841: malloc (in /usr/lib/vgpreload.so)
==70==    by 0x4041: main (a.c:8)",
    );
    assert_eq!(crashed_stack(&process), "fill < main");
    assert_eq!(fact(&process, "valgrind-error")["kind"], "overrun");
}

#[test]
fn atp_prints_the_outermost_frame_first() {
    let process = only_process(
        "ATP Stack walkback for Rank 31 starting:\n  main@solver.f90:18\n  east$flux_@flux.F90:167\n  memcpy@0x56024bc\n\
         ATP Stack walkback for Rank 31 done\nProcess died with signal 11: 'Segmentation fault'",
    );
    assert_eq!(crashed_stack(&process), "memcpy < flux::east < main");
    assert_eq!((&process["rank"], &process["signal"]["name"]), (&31.into(), &"SIGSEGV".into()));
}

#[test]
fn openfoams_handler_names_the_signal() {
    let process = only_process(
        "[3] #0  Foam::error::printStack(Foam::Ostream&) at ??:?\n[3] #1  Foam::sigFpe::sigHandler(int) at ??:?\n\
         [3] #2  ? in /lib64/libc.so.6\n[3] #3  Foam::divide(double const&) in \"/opt/libOpenFOAM.so\"",
    );
    assert!(crashed_stack(&process).ends_with("? < !Foam::divide"));
    assert_eq!((&process["rank"], &process["signal"]["name"]), (&3.into(), &"SIGFPE".into()));
}
