//! Stacks of processes that hang.

use super::*;

#[test]
fn an_allocator_waits_for_itself_however_it_was_entered_again() {
    for stack in [
        "__pthread_once_slow@libc.so.6 < malloc@libarena.so < __new_exitfn@libc.so.6 < __cxa_atexit@libc.so.6 \
         < arena_setup@libarena.so < __pthread_once_slow@libc.so.6 < malloc@libarena.so < main",
        "__lll_lock_wait@libc.so.6 < pthread_mutex_lock@libc.so.6 < slab_take@libslab.so \
         < _IO_file_doallocate@libc.so.6 < puts@libc.so.6 < slab_trace@libslab.so < slab_take@libslab.so < main",
        "sched_yield@libc.so.6 < spin@libtally.so < calloc@libtally.so < _dlerror_run@libdl.so.2 \
         < dlsym@libdl.so.2 < find_real@libtally.so < main",
        "pthread_mutex_lock@libc.so.6 < malloc_init_hard@libjemalloc.so.2 < malloc@libjemalloc.so.2 \
         < opendir@libc.so.6 < sysconf@libc.so.6 < malloc_init_hard@libjemalloc.so.2 < main",
    ] {
        diagnosed(&bt(stack), "allocator-reentry", &["again"]);
    }
}

#[test]
fn a_wrapper_that_queues_for_libcs_arena_is_not_entered_again() {
    let queues = "__lll_lock_wait_private@libc.so.6 < malloc@libc.so.6 < tally@libtally.so < malloc@libtally.so < main";
    assert!(
        innocent(&all_threads(&[queues, "_int_malloc@libc.so.6 < malloc@libc.so.6 < work"]))
            .contains("blocked in malloc")
    );
}

#[test]
fn an_interposer_waits_for_its_own_initialisation() {
    let stack = "futex_wait@libc.so.6 < __pthread_once_slow@libc.so.6 < open64@libiolog.so < read_settings@libiolog.so \
                 < __pthread_once_slow@libc.so.6 < close@libiolog.so < main";
    diagnosed(&bt(stack), "preload-hang", &["libiolog.so"]);
}

#[test]
fn an_interposer_spins_in_its_fork_handler() {
    let stack = "ring_lock@libiolog.so < in_child@libiolog.so < __run_fork_handlers@libc.so.6 < fork@libc.so.6 < main";
    diagnosed(&format!("LD_PRELOAD=/lib64/libiolog.so\n{}", bt(stack)), "preload-hang", &["fork"]);
}

#[test]
fn fork_waits_for_a_pool_that_is_in_use() {
    let forks = "pthread_cond_wait@libc.so.6 < drain_pool@libfftpool.so < __libc_fork@libc.so.6 < run_gzip < main";
    diagnosed(
        &all_threads(&[forks, "butterfly@libfftpool.so < start_thread"]),
        "lock-deadlock",
        &["fork", "pool"],
    );
}

#[test]
fn the_holder_of_the_gil_waits_for_a_mutex() {
    let holder =
        "pthread_mutex_lock@libc.so.6 < Cache::get@_mesh.so < _PyEval_EvalFrameDefault < main";
    let waiter =
        "pthread_cond_timedwait@libc.so.6 < take_gil < PyEval_AcquireThread < Cache::fill@_mesh.so";
    diagnosed(&all_threads(&[holder, waiter]), "lock-deadlock", &["GIL", "held by thread 500"]);
    let works = "Cache::get@_mesh.so < _PyEval_EvalFrameDefault < main";
    assert!(innocent(&all_threads(&[works, waiter])).contains("Cache::get"));
}

#[test]
fn a_destructor_under_dlclose_waits_for_a_thread_that_needs_the_loader() {
    let closes = "sem_wait@libc.so.6 < Sampler::~Sampler@libprobe.so < _dl_close_worker@ld-2.28.so < dlclose@libdl.so.2 < main";
    let looks_up =
        "__lll_lock_wait@libc.so.6 < _dl_addr@libc.so.6 < Sampler::name@libprobe.so < start_thread";
    diagnosed(&all_threads(&[closes, looks_up]), "lock-deadlock", &["loader", "destructors"]);
}

#[test]
fn a_handler_waits_for_the_stream_that_it_interrupted() {
    let stack = "__lll_lock_wait_private@libc.so.6 < __tz_convert@libc.so.6 < stamp < on_term < signal \
                 < __tzfile_read@libc.so.6 < __tz_convert@libc.so.6 < stamp < main";
    diagnosed(&bt(stack), "lock-deadlock", &["handler", "async-signal-safe"]);
}

#[test]
fn a_crash_comes_before_the_hang_of_its_handler() {
    let stack = "__lll_lock_wait_private@libc.so.6 < calloc@libc.so.6 < report (signum=11) at trap.c:9 < signal \
                 < _int_malloc@libc.so.6 < malloc@libc.so.6 < refine < main";
    for paste in [bt(stack), bt(stack).replace("<signal handler called>", "")] {
        diagnosed(&paste, "heap-corruption", &["handler", "did not end"]);
    }
}

#[test]
fn an_old_jdk_shows_class_initialisers_that_wait_only_by_a_contradiction() {
    let thread = |number: u32, class: &str| {
        format!(
            "\"load-{number}\" #{number} prio=5 tid=0x7f0{number} nid=0x2{number} in Object.wait() [0x7f10]\n   \
             java.lang.Thread.State: RUNNABLE\n\tat net.tide.{class}.<clinit>(Tide.java:{number})\n\n"
        )
    };
    diagnosed(&(thread(1, "Unit") + &thread(2, "Scale")), "lock-deadlock", &["static initialiser"]);
}

#[test]
fn pystack_shows_a_child_that_inherited_the_lock_of_an_import() {
    let paste = r#"Traceback for thread 911 (python3) [] (most recent call last):
    (Python) File "/usr/lib/python3.9/multiprocessing/popen_fork.py", line 71, in _launch
        code = process_obj._bootstrap(parent_sentinel=child_r)
    (Python) File "/home/kim/tiles.py", line 14, in render
        raise_if_missing(__import__("yaml"))
    (Python) File "<frozen importlib._bootstrap>", line 112, in acquire
"#;
    assert_eq!(diagnosed(paste, "lock-deadlock", &["fork"])["blame"]["function"], "render");
}

#[test]
fn pystack_names_the_holder_of_the_gil() {
    let paste = r#"Traceback for thread 12 [Waiting for the GIL] (most recent call last):
    (C) File "???", line 0, in Reader::notify() (/opt/_io.so)

Traceback for thread 11 [Has the GIL] (most recent call last):
    (Python) File "/home/kim/scan.py", line 3, in <module>
    (C) File "???", line 0, in Reader::close() (/opt/_io.so)
    (C) File "???", line 0, in pthread_join (/lib/libc.so.6)
"#;
    diagnosed(paste, "lock-deadlock", &["held by thread 11"]);
}

#[test]
fn py_spy_shows_a_rank_that_has_not_reached_the_collective() {
    let dump = |rank: u32, top: &str| {
        format!(
            "Rank {rank}:\nProcess 70{rank}: python t.py\nThread 0x7F1C (idle)\n    {top}\n    epoch (t.py:9)\n"
        )
    };
    let waits = "all_reduce (torch/distributed/distributed_c10d.py:1)";
    let paste = dump(0, waits) + &dump(1, "save (torch/serialization.py:5)") + &dump(2, waits);
    assert_eq!(diagnosed(&paste, "straggler", &["all_reduce from epoch"])["ranks"][0], 1);
}

#[test]
fn a_merged_tree_branches_below_main() {
    let counts = "Processes,Threads,Function\n16,16,main (wave.f90:9)\n13,13,  norm (wave.f90:40)\n\
                  13,13,    pmpi_allreduce_\n13,13,      MPIR_Allreduce\n3,3,  dump (wave.f90:70)\n3,3,    pmpi_barrier_\n";
    diagnosed(counts, "mpi-deadlock", &["3 processes in MPI_Barrier from dump", "13 processes"]);
    let ranks = "Processes,Function\n0-7,main (w.c:9)\n\"0-4,6-7\",  MPI_Bcast\n5,  load (w.c:30)\n5,    read\n";
    assert_eq!(diagnosed(ranks, "straggler", &[])["ranks"][0], 5);
}

#[test]
fn gloo_reports_ranks_whose_sizes_differ() {
    let paste = "terminate called after throwing an instance of 'gloo::EnforceNotMet'\n  \
                 what():  [enforce fail at pair.cc:510] op.preamble.length <= op.nbytes. 96 vs 4\n";
    diagnosed(paste, "mpi-usage-error", &["do not match"]);
}

#[test]
fn a_stack_that_shows_no_fault_is_still_the_answer() {
    assert!(
        innocent(&bt("recv@libc.so.6 < fetch < main"))
            .starts_with("The process is blocked in recv")
    );
    assert!(innocent(&bt("relax < main")).contains("relax"));
    assert!(innocent(&bt("take_gil < PyGILState_Ensure < notify")).contains("blocked"));
    let paused = format!(
        "Program received signal SIGINT, Interrupt.\n{}",
        bt("_int_malloc@libc.so.6 < grow < main")
    );
    assert!(innocent(&paused).contains("grow"));
}
