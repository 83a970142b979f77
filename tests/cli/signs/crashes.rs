//! Stacks and reports of processes that crashed.

use super::*;

fn hs_err(signal: &str, frame: &str, rest: &str) -> String {
    format!(
        "# A fatal error has been detected by the Java Runtime Environment:\n\
         #  {signal}, pid=31, tid=32\n# Problematic frame:\n# {frame}\n\n{rest}\n"
    )
}

fn open_mpi(code: &str, address: &str, frames: &[&str]) -> String {
    let head = [
        "*** Process received signal ***".into(),
        "Signal: Segmentation fault (11)".into(),
        format!("Signal code: {code}"),
        format!("Failing at address: {address}"),
    ];
    let frames =
        frames.iter().enumerate().map(|(at, frame)| format!("[ {at}] {frame}[0x7f10{at}0]"));
    head.into_iter().chain(frames).map(|line| format!("[n3:77] {line}\n")).collect()
}

#[test]
fn a_stack_without_a_signal_gets_the_crash_rules_as_possible() {
    let sse = bt("axpy (n=9) at v.c:4 < main")
        + "(gdb) disassemble\n=> 0x400000 <+9>:\tmulpd  0x8(%rsi,%rdx,8),%xmm1\n\
           (gdb) p/x $rsi\n$1 = 0x602010\n(gdb) p $rdx\n$2 = 4\n";
    for (paste, cause) in [
        (sse, "misaligned-access"),
        (bt("Halo::width (this=0x10) at halo.h:7 < main"), "null-dereference"),
        (bt(&["split < merge"; 8].join(" < ")), "stack-overflow"),
    ] {
        assert_eq!(diagnosed(&paste, cause, &["names no signal"])["confidence"], "possible");
    }
}

#[test]
fn a_rule_that_read_the_stack_outranks_the_line_above_it() {
    let paste =
        format!("Program terminated with signal 11, Segmentation fault.\n{}", bt("scatter < main"));
    assert_eq!(diagnosed(&paste, "invalid-access", &["scatter"])["rule"], "invalid-access");
}

#[test]
fn a_hook_that_malloc_jumps_to_recurses() {
    let turn = "count_hook < _IO_file_doallocate@libc.so.6 < printf@libc.so.6 < ";
    diagnosed(
        &crash("SIGSEGV", &(turn.repeat(5) + "count_hook")),
        "allocator-reentry",
        &["printf"],
    );
}

#[test]
fn a_pointers_value_tells_what_overwrote_it() {
    for (value, words) in [
        ("0x3ff8000000000000", "number 1.5"),
        ("0xdeadbeefdeadbeef", "poison"),
        ("0x6c696f736275732f", "/subsoil"),
    ] {
        let frames = format!("Layer::depth (this={value}) at layer.cc:5 < main");
        diagnosed(&crash("SIGSEGV", &frames), "invalid-access", &[words]);
    }
    let rest = "siginfo: si_signo: 11 (SIGSEGV), si_code: 128 (SI_KERNEL), si_addr: 0x0000000000000000\n\
                Registers:\nRAX=0x0000000000000001, RBX=0x6c696f736275732f, RCX=0x00007f1000001000";
    let paste =
        hs_err("SIGSEGV (0xb) at pc=0x00007f100010", "C  [libgeo.so+0x10]  depth+0x4", rest);
    diagnosed(&paste, "invalid-access", &["register RBX"]);
}

#[test]
fn a_container_inside_a_null_object_is_not_damaged() {
    let frames = "std::_Hashtable<int>::size (this=0x40) at /usr/include/c++/13/bits/hashtable.h:9 < tally (id=2) at t.cc:3";
    diagnosed(&crash("SIGSEGV", frames), "null-dereference", &["not damaged"]);
}

#[test]
fn a_hash_table_divides_by_its_missing_buckets() {
    let frames = "std::__detail::_Map_base<int>::operator[]@libunits.so < Units::add@libunits.so < call_init@ld-2.17.so";
    diagnosed(&crash("SIGFPE", frames), "container-corruption", &["constructor"]);
}

#[test]
fn a_negative_size_needs_no_more_memory() {
    let paste = "Operating system error: Cannot allocate memory\nError allocating 18446744056529682432 bytes\nError termination.\n";
    let root = diagnosed(paste, "out-of-memory", &["-17179869184"]);
    assert!(root["advice"][0].as_str().unwrap().contains("will not help"));
    let frames = "abort@libc.so.6 < std::terminate@libstdc++.so.6 < __cxa_throw@libstdc++.so.6 \
                  < operator new (sz=18446744073709551552) at /b/libstdc++-v3/libsupc++/new_op.cc:54 < grow";
    diagnosed(&crash("SIGABRT", frames), "out-of-memory", &["negative number -64"]);
}

#[test]
fn a_fault_while_the_frame_is_made_is_a_full_stack() {
    let by_source = crash("SIGSEGV", "sweep (n=4000) at s.c:12") + "12\t{\n";
    let by_instruction = crash("SIGSEGV", "sweep < main")
        + "(gdb) x/i $pc\n=> 0x400000 <sweep+11>:\tmov    %edi,-0x7a1204(%rbp)\n";
    for paste in [by_source, by_instruction] {
        diagnosed(&paste, "stack-overflow", &["sweep", "arrays"]);
    }
    diagnosed(
        &(crash("SIGSEGV", "sweep (n=4) at s.c:12") + "12\t  sweep(n - 1);\n"),
        "invalid-access",
        &[],
    );
}

#[test]
fn a_bus_error_is_told_by_whatever_the_tool_shows() {
    let pstack = "core 'core' of 2481:\t./segy\n 00010c54 swap_trace (20f5e, 0, 0, 0, 0, 0) + 14\n 00010d00 _start (0, 0, 0, 0, 0, 0) + 5c\n";
    let arm = "Using host libthread_db library \"/lib/arm-linux-gnueabihf/libthread_db.so.1\".\n";
    for paste in [
        "    Incurred fault #5, FLTACCESS  %pc = 0x00010C54\n      siginfo: SIGBUS BUS_ADRALN addr=0x00020F5E\n    \
         Received signal #10, SIGBUS [default]\n".into(),
        format!(" /1:\tflags = 0\n\tsigmask = 0xffffbefc,0x0000ffff  cursig = SIGBUS\n{pstack}"),
        arm.to_string() + &crash("SIGBUS", "swap_trace (head=0x20f5e) at t.c:4 < main"),
        crash("SIGBUS", "swap_trace < main") + "(gdb) x/i $pc\n=> 0x10c54 <swap_trace+20>:\tldx  [ %g1 + 4 ], %g2\n",
        crash("SIGBUS", "__aarch64_cas8_acq_rel < count < main"),
        bt("on_fault (sig=10) at t.c:2 < signal < swap_trace < __libc_start_main@sparc64-linux-gnu/libc.so.6"),
        "dbx: reading\nprogram terminated by signal BUS (invalid address alignment)\n=>[1] swap_trace(head = 0x20f5e), line 4 in \"t.c\"\n".into(),
    ] {
        diagnosed(&paste, "misaligned-access", &[]);
    }
    diagnosed(
        &crash("SIGBUS", "memcpy@x86_64-linux-gnu/libc.so.6 < load (to=0x20f5e) at t.c:4"),
        "mapped-file-fault",
        &[],
    );
    let unknown = diagnosed(&crash("SIGBUS", "load < main"), "invalid-access", &["Bus error"]);
    assert!(!unknown["advice"].to_string().contains("sanitize=address"));
}

#[test]
fn a_fault_that_truss_shows_a_handler_return_from_is_none() {
    innocent(
        "    Received signal #11, SIGSEGV [caught]\n      siginfo: SIGSEGV SEGV_MAPERR addr=0x00000008\nsetcontext(0xFFBFE1A0)\n",
    );
}

#[test]
fn when_it_happened_refines_any_crash() {
    diagnosed(
        &crash("SIGSEGV", "Log::add < _GLOBAL__sub_I_units.cc < __libc_csu_init"),
        "invalid-access",
        &["before `main`"],
    );
    diagnosed(
        &crash("SIGILL", "probe@libsimd.so < _dl_init@ld-2.28.so < dlopen@libdl.so.2 < main"),
        "illegal-instruction",
        &["`dlopen`", "libsimd.so"],
    );
    diagnosed(
        &crash("SIGSEGV", "Pool::~Pool < __run_exit_handlers@libc.so.6 < exit@libc.so.6"),
        "invalid-access",
        &["at exit"],
    );
    let frames = "abort@libc.so.6 < malloc_printerr@libc.so.6 < _int_free@libc.so.6 < Names::~Names@libio.so < _dl_fini@ld-2.28.so";
    diagnosed(&crash("SIGABRT", frames), "heap-corruption", &["two modules"]);
    diagnosed(
        "qemu: uncaught target signal 11 (Segmentation fault) - core dumped\nSegmentation fault (core dumped)\n",
        "invalid-access",
        &["emulator"],
    );
}

#[test]
fn two_openmp_runtimes_meet_in_one_stack() {
    let frames =
        "__kmp_fork_call@libiomp5.so < smooth@libfilter.so < gomp_thread_start@libgomp.so.1";
    diagnosed(&crash("SIGSEGV", frames), "abi-mismatch", &["libgomp.so.1", "libiomp5.so"]);
}

#[test]
fn what_mpi_was_given_explains_a_fault_inside_it() {
    let frames = ["/sw/libmpi.so.40(PMPI_Type_size+0x4)", "./weld(setup+0x9)"];
    diagnosed(
        &open_mpi("Address not mapped (1)", "0x4c000831", &frames),
        "abi-mismatch",
        &["datatype"],
    );
    let frames = [
        "/lib64/libc.so.6(+0x15f7c4)",
        "/sw/libopen-pal.so.40(opal_convertor_pack+0x1)",
        "/sw/libmpi.so.40(PMPI_Bcast+0x2)",
    ];
    let paste = "ROCm device 0 selected\n".to_string()
        + &open_mpi("Invalid permissions (2)", "0x7f1000200000", &frames);
    assert_eq!(
        diagnosed(&paste, "invalid-access", &["GPU-aware"])["blame"]["function"],
        "PMPI_Bcast"
    );
}

#[test]
fn a_launchers_stub_is_not_blamed() {
    let paste = "Traceback (most recent call last):\n  File \"/env/bin/regrid\", line 8, in <module>\n    sys.exit(main())\n  \
                 File \"/env/lib/python3.11/site-packages/regrid/cli.py\", line 40, in main\nKeyError: 'lat'\n";
    assert_eq!(diagnosed(paste, "uncaught-exception", &[])["blame"]["function"], "main");
}

#[test]
fn a_blas_of_the_other_integer_size_rejects_and_then_crashes() {
    let paste = " ** On entry to ZHEEV parameter number  3 had an illegal value\n".to_string()
        + &crash("SIGSEGV", "zscal_k@libopenblas64_.so.0 < bands < main");
    diagnosed(&paste, "abi-mismatch", &["ILP64"]);
}

#[test]
fn not_every_fault_in_a_compiler_thread_is_the_compilers() {
    let thread = "Current thread (0x7f20):  JavaThread \"C1 CompilerThread0\" daemon [_thread_in_vm, id=32]\n";
    let lost = format!(
        "{thread}siginfo: si_signo: 7 (SIGBUS), si_code: 2 (BUS_ADRERR), si_addr: 0x00007f1000"
    );
    diagnosed(
        &hs_err("SIGBUS (0x7) at pc=0x00007f1000", "V  [libjvm.so+0x1000]", &lost),
        "mapped-file-fault",
        &["replaced"],
    );
    diagnosed(
        &hs_err(
            "SIGSEGV (0xb) at pc=0x00007f1000",
            "C  [libc.so.6+0x1000]  _int_malloc+0x9",
            thread,
        ),
        "heap-corruption",
        &[],
    );
}

#[test]
fn a_crash_report_shows_what_else_was_in_the_process() {
    let map =
        |path: &str| format!("Dynamic libraries:\n7f100000-7f101000 r--p 00000000 00:51 77 {path}");
    let jump = hs_err(
        "SIGSEGV (0xb) at pc=0x00000000000064e6",
        "C  0x00000000000064e6",
        &map("/lib/ld-musl-aarch64.so.1"),
    );
    diagnosed(&jump, "abi-mismatch", &["musl"]);
    let in_vm = hs_err(
        "SIGSEGV (0xb) at pc=0x00007f100010",
        "V  [libjvm.so+0x10]",
        &map("/run/rosetta/rosetta"),
    );
    diagnosed(&in_vm, "jvm-internal", &["emulator"]);
}

#[test]
fn java_frames_that_the_native_stack_does_not_reach_stay_apart() {
    let rest = "Native frames: (J=compiled Java code)\nC  [libc.so.6+0x10]  abort+0x1\n\n\
                Java frames: (J=compiled Java code)\nj  net.tide.Fit.close()V+0";
    let paste =
        hs_err("SIGSEGV (0xb) at pc=0x00007f100010", "C  [libc.so.6+0x10]  abort+0x1", rest);
    assert_eq!(
        diagnosed(&paste, "assertion-failure", &["abort"])["blame"]["function"],
        "net.tide.Fit.close"
    );
    let report = report(folder_with(&[("hs_err.log", paste)]).path(), &["hs_err.log"]);
    assert_eq!(report["processes"][0]["threads"][1]["frames"][0]["language"], "java");
}

#[test]
fn systemds_frames_need_no_heading() {
    let paste = "#0  0x00007f10 abort (libc.so.6 + 0x287f3)\n#1  0x00007f20 malloc_printerr (libc.so.6 + 0xab62c)\n";
    diagnosed(paste, "heap-corruption", &[]);
}
