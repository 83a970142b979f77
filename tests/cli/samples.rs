//! Each sample gets its verdict, from any folder and with nothing installed.

use crate::run::{project, report, root_cause, run};

const HANG: &str =
    "logs mpi-hang/rank-0.txt mpi-hang/rank-1.txt mpi-hang/rank-2.txt mpi-hang/rank-3.txt";

#[test]
fn each_sample_gets_its_cause() {
    for (command, cause) in [
        ("core.1803 --exe osscollect", "container-corruption"),
        ("slurm-123.out", "buffer-overflow"),
        ("core.1803", "container-corruption"),
        ("sparc-bus-error/core.412.gz", "misaligned-access"),
        ("power-callback/core.388.gz", "null-dereference"),
        ("malloc-recursion/core.gz", "allocator-reentry"),
        ("logs job.e123", "preload-hang"),
        ("logs hs_err.log", "null-dereference"),
        ("logs gdb-backtrace.txt", "heap-corruption"),
        (HANG, "mpi-deadlock"),
    ] {
        let report = report(&project("samples"), &command.split(' ').collect::<Vec<_>>());
        assert_eq!(root_cause(&report)["cause"], cause, "{command}");
    }
}

#[test]
fn text_reports_read_as_recorded() {
    for (name, command) in [
        ("sparc_core", "sparc-bus-error/core.412.gz"),
        ("pbs_log", "logs job.e123"),
        ("gdb_backtrace", "logs gdb-backtrace.txt"),
        ("mpi_hang", HANG),
    ] {
        let outcome = run(&project("samples"), &command.split(' ').collect::<Vec<_>>());
        insta::assert_snapshot!(name, outcome.stdout);
    }
}
