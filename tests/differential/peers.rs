//! The peers and tags of real MPI jobs, against those in their sources.

use crate::crash::Crash;
use crate::run::{hpcdiag, report, root_cause};

fn assert_cycle_is_told(mpi: &str) {
    for compile in ["mpicxx.MPI -O2 knots.cpp", "mpif90.MPI -O2 knots.f90"] {
        let job = Crash::built(&format!("{} -g -o prog", compile.replace("MPI", mpi)));
        let command = format!(
            "watch --stall 4s --interval 200ms --kill -o hang.json -- mpirun.{mpi} -np 3 ./prog"
        );
        let mut watch = hpcdiag(job.folder.path(), &command.split(' ').collect::<Vec<_>>());
        let allowed =
            ["ALLOW_RUN_AS_ROOT", "ALLOW_RUN_AS_ROOT_CONFIRM", "MCA_rmaps_base_oversubscribe"];
        watch.envs(allowed.map(|name| (format!("OMPI_{name}"), "1"))).output().unwrap();
        let report = report(job.folder.path(), &["hang.json"]);
        let said = root_cause(&report)["explanation"].to_string();
        let cycle = "rank 0 receives from rank 1 with tag 60; rank 1 receives from rank 2 with tag 61; \
                     rank 2 receives from rank 0 with tag 62";
        assert!(said.contains(cycle), "{compile} with {mpi}: {said}");
    }
}

#[test]
#[ignore = "needs g++, gfortran and Open MPI"]
fn a_cycle_of_receives_is_told_under_open_mpi() {
    assert_cycle_is_told("openmpi");
}

#[test]
#[ignore = "needs g++, gfortran and MPICH"]
fn a_cycle_of_receives_is_told_under_mpich() {
    assert_cycle_is_told("mpich");
}
