//! `snapshot` and `watch` on real MPI jobs, in a private two-node Slurm cluster.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

use serde_json::{Value, json};
use tempfile::TempDir;

/// Each way to start the four ranks. `env` gives the ranks alone the library to preload.
const LAUNCHES: [&str; 4] = [
    "srun --mpi=pmix env $PRELOAD ./relax.openmpi",
    "srun --mpi=pmi2 env $PRELOAD ./relax.mpich",
    "mpirun.openmpi env $PRELOAD ./relax.openmpi",
    "mpirun.mpich env $PRELOAD ./relax.mpich",
];

/// All tests share it. It shuts down when its input closes, as this process ends.
struct Cluster {
    home: PathBuf,
    server: Child,
}

impl Cluster {
    fn boot() -> Cluster {
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cluster");
        let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cluster");
        fs::create_dir_all(&home).unwrap();
        for name in ["relax.c", "iotrace.c", "prelude.sh", "serve.sh"] {
            fs::copy(sources.join(name), home.join(name)).unwrap();
        }
        let mut command = Command::new(sources.join("with-slurm.sh"));
        command.arg("./serve.sh").env("HPCDIAG", env!("CARGO_BIN_EXE_hpcdiag")).current_dir(&home);
        let server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Cluster { home, server }
    }
}

/// Runs the script on the login node, after `prelude.sh`, and gives the folder that it ran in.
fn on_cluster(script: &str) -> TempDir {
    // Ranks spin while they wait, so two tests at once would starve each other.
    static CLUSTER: LazyLock<Mutex<Cluster>> = LazyLock::new(|| Mutex::new(Cluster::boot()));
    let Cluster { home, server } = &mut *CLUSTER.lock().unwrap_or_else(PoisonError::into_inner);
    let folder = TempDir::new_in(home).unwrap();
    fs::write(folder.path().join("script"), format!(". ./prelude.sh\n{script}")).unwrap();
    let name = folder.path().file_name().unwrap().display();
    writeln!(server.stdin.as_ref().unwrap(), "{name}").expect("the cluster is down");
    let mut status = String::new();
    BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut status).unwrap();
    let log = |name| fs::read_to_string(folder.path().join(name)).unwrap_or_default();
    assert_eq!(status, "0\n", "{}\n{}", log("script.log"), log("job.out"));
    folder
}

/// Runs the scripts at once, each in a folder that is named by its index.
fn side_by_side(scripts: &[String]) -> TempDir {
    let one = |(number, script)| format!("(apart {number}; {script}) & all+=($!)\n");
    let jobs: String = scripts.iter().enumerate().map(one).collect();
    on_cluster(&format!("{jobs}for one in ${{all[@]}}; do wait $one; done"))
}

fn text(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

fn report(folder: &TempDir, name: &str) -> Value {
    serde_json::from_str(&text(folder, name)).unwrap()
}

fn root_cause(report: &Value) -> &Value {
    let mut diagnoses = report["diagnoses"].as_array().unwrap().iter();
    diagnoses.find(|diagnosis| diagnosis["role"] == "cause").unwrap_or(&Value::Null)
}

fn ranks_and_hosts(report: &Value) -> Vec<String> {
    let processes = report["processes"].as_array().unwrap().iter();
    let mut places: Vec<_> =
        processes.map(|it| format!("{}@{}", it["rank"], it["host"].as_str().unwrap())).collect();
    places.sort();
    places
}

/// Under every launcher, `snapshot --job` with no other flags must blame rank 2 on the second node.
/// The four jobs share the nodes, so it must also tell its own ranks from the others.
fn is_caught(fault: &str, preload: &str, cause: &str, function: &str) {
    let one = |launch| {
        let look = "hpcdiag snapshot --job $job -o hang.json";
        format!("PRELOAD={preload}; start \"{launch} {fault}\"; {look}; cancel")
    };
    let folder = side_by_side(&LAUNCHES.map(one));
    for (number, launch) in LAUNCHES.iter().enumerate() {
        let report = report(&folder, &format!("{number}/hang.json"));
        let found = root_cause(&report);
        assert_eq!(
            json!([
                found["cause"],
                found["confidence"],
                found["ranks"],
                found["hosts"],
                found["blame"]["function"]
            ]),
            json!([cause, "likely", [2], ["cn018"], function]),
            "{launch}: {}",
            report["diagnoses"]
        );
        let mut expected = vec!["0@cn017", "1@cn017", "2@cn018", "3@cn018"];
        if fault == "system" {
            expected.insert(2, "2@cn018");
        }
        assert_eq!(ranks_and_hosts(&report), expected, "{launch}");
    }
}

#[test]
#[ignore = "needs root, Slurm, Open MPI and MPICH"]
fn a_straggler_is_caught() {
    is_caught("straggler", "", "straggler", "read_forcing");
}

#[test]
#[ignore = "needs root, Slurm, Open MPI and MPICH"]
fn a_collective_mismatch_is_caught() {
    is_caught("mismatch", "", "mpi-deadlock", "flush_history");
}

#[test]
#[ignore = "needs root, Slurm, Open MPI and MPICH"]
fn a_preloaded_system_call_that_hangs_is_caught() {
    is_caught("system", "LD_PRELOAD=./libiotrace.so", "preload-hang", "iotrace_record");
}

#[test]
#[ignore = "needs root, Slurm, Open MPI and MPICH"]
fn a_healthy_job_has_no_cause_and_the_same_output_after_ten_snapshots() {
    let folder = on_cluster(
        r#"start 'srun ./relax.openmpi healthy; echo "status $?"'; finish; mv job.out alone.out
        start 'srun ./relax.openmpi healthy; echo "status $?"'
        for n in $(seq 10); do hpcdiag snapshot --job $job --interval 500ms -o $n.json; done
        finish"#,
    );
    assert!(text(&folder, "alone.out").ends_with("step 5 sum 30\nconverged\nstatus 0\n"));
    assert_eq!(text(&folder, "job.out"), text(&folder, "alone.out"));
    for number in 1..=10 {
        let report = report(&folder, &format!("{number}.json"));
        assert_eq!(ranks_and_hosts(&report).len(), 4);
        assert!(root_cause(&report).is_null(), "{}", root_cause(&report));
    }
}

#[test]
#[ignore = "needs root, Slurm, Open MPI and MPICH"]
fn watch_reports_a_stall_on_another_node_and_ends_the_job() {
    let launches = ["srun", "mpirun.openmpi"];
    let folder = side_by_side(&launches.map(|launch| {
        format!(
            r#"start 'hpcdiag watch --stall 10s --kill -o hang.json -- {launch} ./relax.openmpi straggler
                echo $? >status; while pgrep relax; do sleep 0.2; done'
            await has_left"#
        )
    }));
    for (number, launch) in launches.iter().enumerate() {
        let report = report(&folder, &format!("{number}/hang.json"));
        let found = root_cause(&report);
        assert_eq!(json!([found["cause"], found["ranks"]]), json!(["straggler", [2]]), "{launch}");
        assert_eq!(ranks_and_hosts(&report).len(), 4);
        assert_eq!(text(&folder, &format!("{number}/status")), "124\n");
    }
}

#[test]
#[ignore = "needs root, Slurm, Open MPI and MPICH"]
fn watch_reports_before_slurms_time_limit() {
    // The ranks start late, so that they do not spin through the whole minute.
    let folder = on_cluster(
        r#"start 'hpcdiag watch -o hang.json -- srun sh -c "sleep 25; exec ./relax.openmpi mismatch"' --time=1
        await test -e hang.json; cancel"#,
    );
    assert!(text(&folder, "job.out").contains("before the time limit"));
    assert_eq!(root_cause(&report(&folder, "hang.json"))["cause"], "mpi-deadlock");
}

#[test]
#[ignore = "needs root, Slurm, Open MPI and MPICH"]
fn mpirun_serves_as_the_launcher_too() {
    let folder = on_cluster(
        r#"start 'mpirun.mpich ./relax.mpich straggler &
            until [ -e under-way ]; do sleep 0.1; done
            hpcdiag snapshot --launcher "mpirun.openmpi --map-by ppr:1:node" -o hang.json'
        await has_left"#,
    );
    let report = report(&folder, "hang.json");
    assert_eq!(ranks_and_hosts(&report), ["0@cn017", "1@cn017", "2@cn018", "3@cn018"]);
    assert_eq!(root_cause(&report)["ranks"], json!([2]));
}

#[test]
#[ignore = "needs root, Slurm, Open MPI and MPICH"]
fn a_node_that_does_not_answer_is_named_and_the_other_is_reported() {
    let folder = on_cluster(
        "start 'srun ./relax.openmpi straggler'
        kill -STOP $(cat /run/lab/cn018.pid)
        hpcdiag snapshot --job $job --timeout 15s -o hang.json",
    );
    let report = report(&folder, "hang.json");
    assert_eq!(ranks_and_hosts(&report), ["0@cn017", "1@cn017"]);
    assert_eq!(root_cause(&report)["rule"], "ranks-out-of-reach");
    let mut warnings = report["warnings"].as_array().unwrap().iter();
    let silence = warnings.find(|warning| warning["code"] == "node-silent").unwrap();
    assert!(silence["message"].as_str().unwrap().starts_with("cn018 did not answer"));
}

#[test]
#[ignore = "needs root, Slurm, Open MPI and MPICH"]
fn a_job_id_leads_to_the_jobs_own_output_and_cores() {
    let folder = on_cluster(
        r#"mkdir -p 'my logs' work; ulimit -c unlimited
        printf 'int main(int n, char **w) {\n  return *w[n];\n}\n' >crash.c; cc -g crash.c -o crash
        job=$(sbatch --parsable --array=1-2 --job-name='a b' --output='my logs/%x.%A_%a.txt' \
            --wrap 'mkdir work/$SLURM_ARRAY_TASK_ID; cd work/$SLURM_ARRAY_TASK_ID; srun ../../crash')
        await has_left; crashed=$job; echo $job >id
        hpcdiag --job ${crashed}_2 -o task.json
        hpcdiag --job $crashed 2>array.txt || echo $? >>array.txt
        hpcdiag --job 7 2>forgotten.txt || echo $? >>forgotten.txt
        start 'srun --mpi=pmi2 ./relax.mpich healthy'
        hpcdiag --job $job -o running.txt; cancel
        hpcdiag --job $job -o cancelled.json"#,
    );
    let (task, id) = (report(&folder, "task.json"), text(&folder, "id"));
    let found = root_cause(&task);
    assert_eq!(json!([found["cause"], found["blame"]["line"]]), json!(["null-dereference", 2]));
    let sources = |list: &str| {
        Vec::from_iter(
            task[list].as_array().unwrap().iter().map(|it| it["source"].as_str().unwrap()),
        )
    };
    assert_eq!(sources("logs"), [&format!("my logs/a b.{}_2.txt", id.trim()), "scontrol"]);
    assert!(matches!(sources("processes")[..], [core] if core.starts_with("work/2/core")));
    assert!(text(&folder, "array.txt").contains(&format!("such as {}_1 (FAILED)", id.trim())));
    let forgotten = text(&folder, "forgotten.txt");
    assert!(forgotten.contains("Slurm has no record of job 7") && forgotten.ends_with("\n2\n"));
    assert!(text(&folder, "running.txt").contains("`hpcdiag snapshot --job"));
    assert_eq!(root_cause(&report(&folder, "cancelled.json"))["cause"], "cancelled");
}
