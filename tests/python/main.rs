//! Crashes and hangs real interpreters, and holds our frames to `faulthandler`'s.
//!
//! Needs gdb, a C compiler, zstd, and the Pythons in `HPCDIAG_PYTHONS` (separated by colons; else
//! `python3`) with their headers.

#[allow(dead_code, reason = "shared with the other tests of the binary")]
#[path = "../cli/run.rs"]
mod run;

use std::process::Command;

use run::{project, report, root_cause};
use serde_json::Value;
use tempfile::TempDir;

/// A folder with the programs, and the interpreter to run them.
struct Bench {
    folder: TempDir,
    python: String,
}

fn each_python() -> impl Iterator<Item = Bench> {
    let pythons = std::env::var("HPCDIAG_PYTHONS").unwrap_or("python3".into());
    Vec::from_iter(pythons.split(':').map(String::from)).into_iter().map(|python| {
        let mut bench = Bench { folder: TempDir::new().unwrap(), python };
        let programs = project("tests/python/programs");
        bench.shell(&format!("cp '{}'/*.* .", programs.display()));
        bench.shell("cc -g -O1 -shared -fPIC -pthread kernel.c -o libkernel.so");
        bench.python = bench.shell("$PYTHON -c 'import sys; print(sys.executable, end=\"\")'");
        println!("with {}", bench.python);
        bench
    })
}

impl Bench {
    fn shell(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).env("PYTHON", &self.python).current_dir(&self.folder);
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Leaves `KIND/core`, taken when `faulthandler` has written `KIND/job.err` and raises again.
    fn crash(&self, kind: &str) {
        self.shell(&format!(
            "mkdir {kind}; gdb -nx -batch --readnever -iex 'set auto-load off' -iex 'set debuginfod enabled off' \
             -ex 'run -X faulthandler crash.py {kind} 2>{kind}/job.err' -ex continue -ex 'gcore {kind}/core' $PYTHON"
        ));
    }

    fn report(&self, arguments: &[&str]) -> Value {
        report(self.folder.path(), arguments)
    }

    /// A snapshot of `hang.py`, from the moment that it says it is ready.
    fn hang(&self, kind: &str) -> Value {
        let hpcdiag = env!("CARGO_BIN_EXE_hpcdiag");
        run::parsed(&self.shell(&format!(
            "mkfifo {kind}; setsid $PYTHON hang.py {kind} >{kind} & trap \"kill -9 -$!\" EXIT; \
             read ready <{kind}; sleep 0.5; '{hpcdiag}' snapshot $! --interval 0.3s --format json"
        )))
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn crashed_frames(report: &Value) -> &[Value] {
    let mut threads = items(&report["processes"][0]["threads"]).iter();
    items(&threads.find(|thread| thread["crashed"] == true).unwrap()["frames"])
}

fn python_places(frames: &[Value]) -> Vec<String> {
    let python = frames.iter().filter(|frame| frame["language"] == "python");
    python.map(|it| format!("{} {} {}", it["function"], it["file"], it["line"])).collect()
}

fn python_stacks(report: &Value) -> Vec<Vec<String>> {
    let threads = items(&report["processes"][0]["threads"]).iter();
    let mut stacks = Vec::from_iter(threads.map(|it| python_places(items(&it["frames"]))));
    stacks.sort();
    stacks
}

fn own_functions(frames: &[Value]) -> String {
    let own = frames.iter().filter(|frame| frame["own"] == true);
    Vec::from_iter(own.map(|frame| frame["function"].as_str().unwrap())).join(" ")
}

#[track_caller]
fn assert_says(report: &Value, rule: &str, words: &[&str]) {
    let root = root_cause(report);
    assert_eq!(root["rule"], rule, "{root}");
    let text = format!("{} {}", root["title"], root["explanation"]);
    assert!(words.iter().all(|word| text.contains(word)), "{text}");
}

#[test]
#[ignore = "needs Python's headers"]
fn the_layouts_are_those_of_the_headers() {
    let layouts = std::fs::read_to_string(project("src/inspect/python/layouts.toml")).unwrap();
    for bench in each_python() {
        let table = bench.shell(&format!(
            "cc -I \"$($PYTHON -c 'import sysconfig; print(sysconfig.get_path(\"include\"))')\" '{}' -o layout; ./layout",
            project("scripts/python-layout.c").display()
        ));
        assert!(table.contains("minor") && layouts.contains(&table), "{table}");
    }
}

#[test]
#[ignore = "needs gdb and Python"]
fn a_core_has_faulthandlers_frames_among_the_native_ones() {
    for bench in each_python() {
        bench.crash("own");
        let (joined, text) =
            (bench.report(&["own/core", "own/job.err"]), bench.report(&["own/job.err"]));
        assert_eq!(items(&joined["processes"]).len(), 1);
        assert_eq!(python_stacks(&joined), python_stacks(&text));
        assert_eq!(
            own_functions(crashed_frames(&joined)),
            "shift fault descend descend blocks <genexpr> __init__ <lambda> each_block refine solve <module>"
        );
        assert_says(&joined, "null-dereference", &["in shift", "from fault at crash.py:15"]);

        assert!(!joined.to_string().contains("größe"));
        let asked = bench.report(&["own/core", "--locals"]);
        let frame = crashed_frames(&asked).iter().find(|it| it["function"] == "fault").unwrap();
        let values = Vec::from_iter(items(&frame["locals"]).iter().map(|it| it["value"].clone()));
        assert_eq!(values, ["-1099511627776", "0.25", "\"größe\"", "<list of 3>", "None"]);

        // One job with the core and one with the text have one bug.
        bench.shell("mkdir -p night/a night/b; mv own/core night/a; mv own/job.err night/b");
        let triage = run::run(bench.folder.path(), &["triage", "night", "--format", "json"]);
        let buckets = &run::parsed(&triage.stdout)["buckets"];
        assert_eq!((items(buckets).len(), items(&buckets[0]["jobs"]).len()), (1, 2));
    }
}

#[test]
#[ignore = "needs gdb, zstd and Python"]
fn a_crash_in_a_library_is_blamed_on_the_python_line_even_in_a_deep_compressed_core() {
    for bench in each_python() {
        bench.crash("deep");
        bench.shell("zstd -q1 --rm deep/core");
        let report = bench.report(&["deep/core.zst"]);
        assert_says(&report, "null-dereference", &["in fault", "called at crash.py:17"]);
        let printed = python_places(crashed_frames(&bench.report(&["deep/job.err"])));
        assert_eq!(python_places(crashed_frames(&report))[..20], printed[..20]);
        let own = own_functions(crashed_frames(&report));
        assert!(own.ends_with(" solve <module>"), "{own}");
    }
}

#[test]
#[ignore = "needs Python"]
fn crossed_locks_and_the_gil_make_cycles() {
    for bench in each_python() {
        for kind in ["lock", "rlock"] {
            assert_says(&bench.hang(kind), "lock-cycle", &["in save_grid", "in write_log"]);
        }
        assert_says(&bench.hang("gil"), "runtime-lock-cycle", &["table_lock", "for Python's GIL"]);
    }
}

#[test]
#[ignore = "needs Python"]
fn a_worker_that_inherited_a_held_lock_is_told_so() {
    for bench in each_python() {
        assert_says(&bench.hang("pool"), "python-worker-inherited-lock", &["in task"]);
    }
}

#[test]
#[ignore = "needs Python"]
fn a_loop_that_comes_round_to_the_same_line_has_moved() {
    for bench in each_python() {
        let report = bench.hang("loop");
        let mut frames = items(&report["processes"][0]["threads"][0]["frames"]).iter();
        assert_eq!(frames.find(|it| it["language"] == "python").unwrap()["changed"], true);
        assert_eq!(root_cause(&report), &Value::Null);
    }
}
