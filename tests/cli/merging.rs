//! Many ranks' stacks become one short answer.

use tempfile::TempDir;

use crate::run::{folder_with, report, root_cause, run};

const WAITING: [&str; 5] = ["poll", "opal_progress", "PMPI_Allreduce", "residual", "main"];
const READING: [&str; 3] = ["read", "load_forcing", "main"];

/// A file for each rank. Those that wait are at different depths inside one call.
fn job(ranks: usize, straggler: usize) -> (TempDir, Vec<String>) {
    let stack = |rank: usize| {
        let calls = if rank == straggler { &READING[..] } else { &WAITING[rank % 3..] };
        calls
            .iter()
            .enumerate()
            .map(|(at, name)| format!("#{at}  0x00401{at}00 in {name} ()\n"))
            .collect::<String>()
    };
    let names: Vec<String> = (0..ranks).map(|rank| format!("stack.cn1.rank{rank}.txt")).collect();
    let files: Vec<_> =
        names.iter().enumerate().map(|(rank, name)| (name.as_str(), stack(rank))).collect();
    (folder_with(&files), names)
}

fn arguments<'a>(names: &'a [String], more: &[&'a str]) -> Vec<&'a str> {
    names.iter().map(String::as_str).chain(more.iter().copied()).collect()
}

#[test]
fn ten_thousand_ranks_with_one_straggler_fit_on_eighty_lines() {
    let (folder, names) = job(10_000, 6170);
    let text = run(folder.path(), &arguments(&names, &[])).stdout;
    assert!(text.starts_with("The job waits for rank 6170, in load_forcing"), "{text}");
    assert!(text.contains("ranks 0-6169,6171-9999  > residual > MPI_Allreduce"), "{text}");
    assert!(text.lines().count() <= 80, "{text}");
}

#[test]
fn saved_reports_of_nodes_merge_into_the_verdict_that_no_node_could_give() {
    let (folder, names) = job(4, 3);
    run(folder.path(), &arguments(&names[..2], &["--output", "node1.json"]));
    run(folder.path(), &arguments(&names[3..], &["--output", "node2.json"]));
    assert!(root_cause(&report(folder.path(), &["node1.json"])).is_null());
    let merged = report(folder.path(), &["node1.json", "node2.json", &names[2]]);
    assert_eq!(root_cause(&merged)["cause"], "straggler");
    assert_eq!(root_cause(&merged)["ranks"], serde_json::json!([3]));
}

#[test]
fn dot_draws_each_branch_with_its_ranks() {
    let (folder, names) = job(4, 2);
    let dot = run(folder.path(), &arguments(&names, &["--format", "dot"])).stdout;
    assert!(dot.starts_with("digraph") && dot.contains("[label=\"MPI_Allreduce\"]"), "{dot}");
    assert!(dot.contains("[label=\"ranks 0-1,3\"]") && dot.contains("[label=\"rank 2\"]"), "{dot}");
}

#[test]
fn files_numbered_from_zero_are_ranks_and_other_numbers_are_not() {
    let waiting = "#0  0x401 in PMPI_Barrier ()\n#1  0x402 in main ()\n";
    let reading = "#0  0x403 in read ()\n#1  0x404 in main ()\n";
    let folder = folder_with(&[("bt.0", waiting), ("bt.1", reading), ("bt.2", waiting)]);
    let ranks = |files: &[&str]| root_cause(&report(folder.path(), files))["ranks"].clone();
    assert_eq!(ranks(&["bt.0", "bt.1", "bt.2"]), serde_json::json!([1]));
    assert_eq!(ranks(&["bt.1", "bt.2"]), serde_json::json!([]));
}
