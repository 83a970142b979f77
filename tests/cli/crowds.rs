//! What thousands of ranks print alike is counted, and what one prints differently is still read.

use serde_json::Value;

use crate::run::{folder_with, report, root_cause, run};

const RANKS: usize = 3000;

fn traceback(label: &str, error: &str) -> String {
    // Wide enough to make the log a large one.
    let path = "deep/".repeat(160);
    let frame = format!("  File \"/{path}run.py\", line 4, in <module>");
    let lines = ["Traceback (most recent call last):", &frame, "    x = grid['dx']", error];
    lines.map(|line| format!("{label}{line}\n")).concat()
}

fn processes(report: &Value) -> &[Value] {
    report["processes"].as_array().unwrap()
}

fn counted(report: &Value) -> u64 {
    processes(report).iter().map(|it| 1 + it["alike"]["count"].as_u64().unwrap_or(0)).sum()
}

#[test]
fn a_crash_of_every_rank_names_them_all_and_keeps_the_odd_one() {
    let error = |rank| if rank == 2000 { "ValueError: no grid" } else { "KeyError: 'dx'" };
    let log =
        String::from_iter((0..RANKS).map(|rank| traceback(&format!("{rank}: "), error(rank))));
    let folder = folder_with(&[("log", log)]);
    let first = report(folder.path(), &["log", "-o", "json=saved.json"]);
    assert!(processes(&first).len() < RANKS / 2);
    assert!(processes(&first).iter().any(|process| process["rank"] == 2000));
    for report in [first, report(folder.path(), &["saved.json"])] {
        assert_eq!(counted(&report), RANKS as u64);
        assert_eq!(root_cause(&report)["evidence"][0]["line"], 4);
        assert!(root_cause(&report)["ranks"].as_array().unwrap().len() >= RANKS - 1);
    }
}

#[test]
fn tracebacks_without_labels_are_counted_too() {
    let folder = folder_with(&[("log", traceback("", "KeyError: 'dx'").repeat(RANKS))]);
    assert_eq!(counted(&report(folder.path(), &["log"])), RANKS as u64);
    let text = run(folder.path(), &["log"]).stdout;
    assert!(text.starts_with("Uncaught KeyError") && text.contains("1980 more printed"), "{text}");
}

#[test]
fn a_straggler_among_many_stack_files_is_quoted_in_its_own_words() {
    let stack = |rank| {
        let top = if rank == 1400 { "load_forcing" } else { "PMPI_Allreduce" };
        format!("#0  0x00401000 in {top} ()\n#1  0x00402000 in main ()\n")
    };
    let names = Vec::from_iter((0..1500).map(|rank| format!("rank{rank}")));
    let files = Vec::from_iter(names.iter().zip(0..).map(|(name, rank)| (&**name, stack(rank))));
    let report = report(folder_with(&files).path(), &["."]);
    assert_eq!(processes(&report).len(), 1500);
    assert_eq!(root_cause(&report)["ranks"][0], 1400);
    assert_eq!(root_cause(&report)["evidence"][0]["text"], "#0 0x00401000 in load_forcing ()");
}
