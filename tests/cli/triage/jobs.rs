//! Which files make a job.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{each, triage};
use crate::night::{night, write};
use crate::run::{folder_with, project, run};

#[test]
fn files_are_grouped_by_name_unless_told_otherwise() {
    let names =
        ["a/sim.e12", "a/sim.o12", "a/sim.o13.1", "a/sim.o13.2", "b/slurm-7.out", "b/sim.c"];
    let folder = folder_with(&names.map(|name| (name, "step 1\n")));
    let inputs = |per| each(&triage(folder.path(), &[".", "--job-per", per])["jobs"], "inputs");
    assert_eq!(inputs("auto"), json!([names[..2], [names[2]], [names[3]], [names[4]]]));
    assert_eq!(inputs("dir"), json!([names[..4], [names[4]]]));
    assert_eq!(inputs("file").as_array().unwrap().len(), 5);
}

#[test]
fn a_core_joins_the_log_that_names_it_and_finds_its_renamed_program() {
    let sample = |name| std::fs::read(project("samples/sparc-bus-error").join(name)).unwrap();
    let folder = folder_with(&[
        ("run/core.412.gz", sample("core.412.gz")),
        ("build/renamed", sample("readtrack")),
        ("run/a.e1", b"run.sh: line 3: 412 Bus error (core dumped) ./readtrack\n".to_vec()),
        ("run/a.e2", b"done\n".to_vec()),
    ]);
    for arguments in [&["."][..], &["run", "--lib-path", "build"]] {
        let result = triage(folder.path(), arguments);
        assert_eq!(
            each(&result["jobs"], "inputs"),
            json!([["run/a.e1", "run/core.412.gz"], ["run/a.e2"]])
        );
        assert!(result["jobs"][0]["report"]["diagnoses"][0]["blame"]["line"].is_u64());
    }
}

#[test]
fn a_walk_ends_despite_loops_and_fifos_and_warns_of_what_it_cannot_read() {
    let folder = night(3);
    let runs = folder.path().join("runs");
    symlink(".", runs.join("again")).unwrap();
    symlink("itself", runs.join("itself")).unwrap();
    symlink("slurm-1000.out", runs.join("latest.out")).unwrap();
    nix::unistd::mkfifo(&runs.join("pipe.out"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    write(&runs, "core.1", b"\x7fELF\x02");
    let result = triage(folder.path(), &["runs"]);
    assert_eq!(result["jobs"].as_array().unwrap().len(), 5);
    assert_eq!(each(&result["warnings"], "source"), json!(["runs/core.1", "runs/itself"]));
    assert_eq!(each(&result["unread"], "name"), each(&result["warnings"], "source"));
    assert_eq!(result["skipped"], json!({"link": 2, "special": 1}));
    assert_eq!(run(folder.path(), &["triage", "absent"]).code, Some(2));
}

#[test]
fn a_second_run_skips_what_the_first_wrote_and_gives_the_same() {
    let folder = night(6);
    let mut first = triage(folder.path(), &["runs", "--workers", "1"]);
    for format in ["text", "json", "markdown", "html", "junit", "sarif", "github"] {
        let target = format!("{format}=runs/{format}.log");
        assert_eq!(run(folder.path(), &["triage", "runs", "-o", &target]).code, Some(1));
    }
    first["skipped"] = json!({"own-report": 7});
    assert_eq!(triage(folder.path(), &["runs", "--workers", "3"]), first);
}
