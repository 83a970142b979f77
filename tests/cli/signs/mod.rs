//! Pasted stacks in which an expert reads a tell-tale sign, and innocent ones that resemble them.

mod crashes;
mod hangs;

use serde_json::Value;

use crate::run::{folder_with, report, root_cause, run};

/// Checks the root cause and that its title or explanation has these words, and gives it.
#[track_caller]
fn diagnosed(paste: &str, cause: &str, words: &[&str]) -> Value {
    let report = report(folder_with(&[("paste.txt", paste)]).path(), &["logs", "paste.txt"]);
    let root = root_cause(&report);
    assert_eq!(root["cause"], cause, "{root:#}");
    let said = format!("{} {}", root["title"], root["explanation"]);
    words.iter().for_each(|word| assert!(said.contains(word), "no `{word}` in {said}"));
    root.clone()
}

/// The first line of the answer for a paste that shows no failure.
#[track_caller]
fn innocent(paste: &str) -> String {
    let folder = folder_with(&[("paste.txt", paste)]);
    let report = report(folder.path(), &["logs", "paste.txt"]);
    assert_eq!(root_cause(&report), &Value::Null);
    run(folder.path(), &["logs", "paste.txt"]).stdout.lines().next().unwrap().into()
}

/// A gdb backtrace, from frames that are parted by `<`. Each is `function`, `function@library`, or
/// a whole frame after its address.
fn bt(frames: &str) -> String {
    let line = |(number, frame): (usize, &str)| match frame.split_once('@') {
        _ if frame == "signal" => format!("#{number}  <signal handler called>\n"),
        _ if frame.contains(" (") => format!("#{number}  0x0040{number:04x} in {frame}\n"),
        Some((name, library)) => {
            format!("#{number}  0x7f30{number:04x} in {name} () from /lib64/{library}\n")
        }
        None => format!("#{number}  0x0040{number:04x} in {frame} ()\n"),
    };
    frames.split(" < ").map(str::trim).enumerate().map(line).collect()
}

fn all_threads(stacks: &[&str]) -> String {
    let thread = |(at, stack): (usize, &&str)| {
        format!("Thread {} (Thread 0x7f0{at} (LWP {})):\n{}", at + 1, 500 + at, bt(stack))
    };
    stacks.iter().enumerate().rev().map(thread).collect()
}

fn crash(signal: &str, frames: &str) -> String {
    format!("Program received signal {signal}, Fault.\n{}", bt(frames))
}
