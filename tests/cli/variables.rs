//! Variables in reports: the one behind a crash, `--locals`, and the peers of waiting ranks.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::run::{project, report, root_cause, run};
use crate::running::{Running, built, eventually};

/// A ring of three ranks, each at its step, and the command that looks at them.
fn ring(folder: &Path, steps: [&str; 3]) -> (Vec<Running>, String) {
    let start = |(rank, step): (usize, &str)| {
        let mut command = Command::new(folder.join("ring"));
        let process = Running::start(command.arg(step).env("PMI_RANK", rank.to_string()));
        eventually(|| process.states() == "S");
        process
    };
    let ranks: Vec<_> = steps.into_iter().enumerate().map(start).collect();
    let pids: Vec<_> = ranks.iter().map(Running::pid).collect();
    (ranks, format!("snapshot --interval 10ms {}", pids.join(" ")))
}

fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

fn variable(report: &Value, function: &str, name: &str) -> Value {
    let frames = report["processes"][0]["threads"][0]["frames"].as_array().unwrap();
    let frame = frames.iter().find(|frame| frame["function"] == function).unwrap();
    let mut all =
        ["arguments", "locals"].into_iter().filter_map(|it| frame[it].as_array()).flatten();
    all.find(|it| it["name"] == name).unwrap_or_else(|| panic!("no {name} in {frame}"))["value"]
        .clone()
}

#[test]
fn the_power_and_sparc_samples_name_their_variables() {
    let power = report(&project("samples"), &["power-callback/core.388.gz"]);
    let title = "s->precondition is a null function pointer in arnoldi_step";
    assert_eq!(root_cause(&power)["title"], title);
    assert_eq!(root_cause(&power)["rule"], "null-function-pointer");

    let sparc = report(&project("samples"), &["sparc-bus-error/core.412.gz"]);
    assert!(root_cause(&sparc)["explanation"].as_str().unwrap().contains("went through record,"));
}

#[test]
fn locals_come_from_the_frames_of_another_cpu() {
    let report = report(&project("samples"), &["power-callback/core.388.gz", "--locals"]);
    assert_eq!(variable(&report, "gmres_solve", "it"), "0");
    assert_eq!(variable(&report, "main", "v"), "array[4]");
    let solver = variable(&report, "main", "s");
    assert!(solver.as_str().unwrap().ends_with(", precondition = 0x0}"), "{solver}");

    let page =
        run(&project("samples"), &words("power-callback/core.388.gz --locals --format html"));
    assert!(page.stdout.contains("v = array[4]"));
}

#[test]
fn locals_of_each_kind_are_shown_only_on_request() {
    let folder = built("ring");
    let (_ranks, snapshot) = ring(folder.path(), ["7", "7", "7"]);
    let shown = report(folder.path(), &words(&format!("{snapshot} --locals")));
    let values = ["step", "courant", "scheme", "title"].map(|it| variable(&shown, "main", it));
    assert_eq!(values, ["7", "0.9", "LEAPFROG", "\"dam break\""]);
    assert_eq!(variable(&shown, "exchange", "halo"), "array[2][3]");
    let grid = variable(&shown, "main", "grid").as_str().unwrap().to_owned();
    assert!(grid.starts_with("{cells = 640, spacing = 0.125, ") && grid.ends_with("\"hunter2\"}"));

    let text = run(folder.path(), &words(&format!("{snapshot} --locals"))).stdout;
    assert!(text.contains("courant = 0.9"), "{text}");
    let plain = report(folder.path(), &words(&snapshot)).to_string();
    assert!(["hunter2", "dam break", "918273"].iter().all(|secret| !plain.contains(secret)));
}

#[test]
fn ranks_that_receive_from_each_other_are_a_cycle() {
    let folder = built("ring");
    let (_ranks, snapshot) = ring(folder.path(), ["7", "7", "7"]);
    let report = report(folder.path(), &words(&snapshot));
    assert_eq!(root_cause(&report)["title"], "3 ranks wait for each other in a cycle");
    let expected = json!({"peer": 2, "tag": 7, "sent_to": 1, "sent_tag": 7});
    assert_eq!(report["processes"][0]["threads"][0]["transfer"], expected);
}

#[test]
fn a_rank_at_another_step_is_named_also_from_the_saved_report() {
    let folder = built("ring");
    let (_ranks, snapshot) = ring(folder.path(), ["40", "40", "41"]);
    run(folder.path(), &words(&format!("{snapshot} -o hang.json")));
    let report = report(folder.path(), &["hang.json"]);
    let root = root_cause(&report);
    assert_eq!(root["title"], "Rank 1 sends to rank 2 with tag 40, but rank 2 expects tag 41");
    assert_eq!((&root["cause"], &root["ranks"]), (&json!("mpi-deadlock"), &json!([2])));
    assert!(root["explanation"].as_str().unwrap().contains("is 41 on rank 2, and 40 on ranks 0-1"));
}
