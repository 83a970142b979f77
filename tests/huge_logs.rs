//! The worst logs end with a report or a clear error, within 1 GiB of memory and 10 s of CPU.
//!
//! Run with `cargo test --release --test huge_logs -- --ignored`.

mod binary;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

const OUT_OF_MEMORY: &str = "terminate called after throwing an instance of 'std::bad_alloc'";

fn log_of(write: impl FnOnce(&mut BufWriter<File>)) -> TempDir {
    let folder = TempDir::new().unwrap();
    let mut file = BufWriter::new(File::create(folder.path().join("log")).unwrap());
    write(&mut file);
    file.flush().unwrap();
    folder
}

fn repeat(out: &mut impl Write, text: &str, times: usize) {
    (0..times).for_each(|_| out.write_all(text.as_bytes()).unwrap());
}

fn start(folder: &Path) -> Child {
    let capped = r#"ulimit -d 1048576 && ulimit -t 10 && exec "$0" logs log --format json"#;
    let mut command = Command::new("sh");
    command.args(["-c", capped, &binary::path()]).current_dir(folder);
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn parse(output: Output) -> Value {
    assert!(
        output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

fn report(folder: &TempDir) -> Value {
    parse(start(folder.path()).wait_with_output().unwrap())
}

fn warns(report: &Value, code: &str) -> bool {
    report["warnings"].as_array().unwrap().iter().any(|warning| warning["code"] == code)
}

#[test]
#[ignore = "needs an optimised build"]
fn random_bytes_after_a_start_of_text_are_read() {
    let mut state = 1u64;
    let folder = log_of(|out| {
        repeat(out, "starting\n", 1000);
        for _ in 0..12_000_000 {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            out.write_all(&(state ^ state >> 32).to_le_bytes()).unwrap();
        }
    });
    assert!(report(&folder)["logs"][0]["length"].as_u64().unwrap() > 1000);
}

#[test]
#[ignore = "needs an optimised build"]
fn one_line_of_200_mb_gives_the_error_in_its_middle() {
    let folder = log_of(|out| {
        repeat(out, "0.123 error ", 8_400_000);
        repeat(out, OUT_OF_MEMORY, 1);
        repeat(out, " 0.123 error", 8_400_000);
    });
    let report = report(&folder);
    assert_eq!(report["diagnoses"][0]["cause"], "out-of-memory");
    assert!(warns(&report, "line-truncated"));
}

#[test]
#[ignore = "needs an optimised build"]
fn one_line_of_200_mb_of_frames_is_read() {
    let folder = log_of(|out| repeat(out, "#0 0x1 in f () at f.c:1 ", 8_400_000));
    assert!(warns(&report(&folder), "line-truncated"));
}

#[test]
#[ignore = "needs an optimised build"]
fn a_million_frames_are_all_counted() {
    let folder = log_of(|out| {
        writeln!(out, "Program received signal SIGSEGV, Segmentation fault.").unwrap();
        for depth in 0..1_000_000 {
            writeln!(out, "#{depth}  0x0000555555555231 in descend (depth={depth}) at tree.c:3")
                .unwrap();
        }
    });
    let report = report(&folder);
    let thread = &report["processes"][0]["threads"][0];
    let shown = thread["frames"].as_array().unwrap().len() as u64;
    assert_eq!(shown + thread["frames_omitted"].as_u64().unwrap(), 1_000_000);
    assert_eq!(report["diagnoses"][0]["cause"], "stack-overflow");
}

#[test]
#[ignore = "needs an optimised build"]
fn the_stacks_of_ten_thousand_ranks_are_all_read() {
    let folder = log_of(|out| {
        for rank in 0..10_000 {
            writeln!(
                out,
                "{rank:4}: Thread 1 (Thread 0x7f72689c36c0 (LWP {}) \"plume\"):",
                rank + 1000
            )
            .unwrap();
            for depth in 0..40 {
                writeln!(out, "{rank:4}: #{depth:<2} 0x00007f7268a9a593 in level_{depth} (step=1) at plume.c:25").unwrap();
            }
        }
    });
    let report = report(&folder);
    let processes = report["processes"].as_array().unwrap();
    assert_eq!(processes.len(), 10_000);
    assert!(
        processes
            .iter()
            .all(|process| process["threads"][0]["frames"].as_array().unwrap().len() == 40)
    );
}

#[test]
#[ignore = "needs an optimised build"]
fn two_million_identical_errors_are_counted() {
    let report = report(&log_of(|out| repeat(out, &format!("{OUT_OF_MEMORY}\n"), 2_000_000)));
    let lines = report["logs"][0]["lines"].as_array().unwrap();
    assert_eq!(
        lines.iter().map(|line| 1 + line["repeats"].as_u64().unwrap_or(0)).sum::<u64>(),
        2_000_000
    );
    assert_eq!(report["diagnoses"][0]["cause"], "out-of-memory");
}

#[test]
#[ignore = "needs an optimised build"]
fn two_million_identical_reports_leave_room_for_a_later_one() {
    let report = report(&log_of(|out| {
        repeat(out, "forrtl: error (78): process killed (SIGTERM)\n", 2_000_000);
        writeln!(
            out,
            "Program received signal SIGBUS, Bus error.\n#0  0x1 in late (a=1) at late.c:1"
        )
        .unwrap();
        repeat(out, "still running\n", 5000);
    }));
    let innermost = |process: &Value| process["threads"][0]["frames"][0]["function"] == "late";
    assert!(report["processes"].as_array().unwrap().iter().any(innermost));
}

#[test]
#[ignore = "needs an optimised build"]
fn decompression_bombs_are_cut_short() {
    for text in ["\0", "\n", "x", "Segmentation fault\n", "#0  0x1 in f () at f.c:1\n"] {
        let frame = zstd::encode_all(text.repeat((16 << 20) / text.len()).as_bytes(), 3).unwrap();
        let folder = log_of(|out| (0..1000).for_each(|_| out.write_all(&frame).unwrap()));
        assert!(warns(&report(&folder), "log-truncated"), "{text:?}");
    }
}

#[test]
#[ignore = "needs an optimised build"]
fn a_log_that_shrinks_while_it_is_read_ends_cleanly() {
    let folder = log_of(|out| repeat(out, "step went by\n", 20_000_000));
    let child = start(folder.path());
    let file = File::options().write(true).open(folder.path().join("log")).unwrap();
    for megabytes in (1..260).rev() {
        file.set_len(megabytes << 20).unwrap();
    }
    assert!(parse(child.wait_with_output().unwrap())["logs"][0]["length"].as_u64().unwrap() > 0);
}
