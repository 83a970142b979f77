//! Each printed format, read from a small example of what its tool prints.

mod accounting;
mod debuggers;
mod handlers;
mod languages;
mod limits;
mod listings;

use serde_json::Value;

use crate::run::{folder_with, report};

fn read(log: &str) -> Value {
    report(folder_with(&[("job.log", log)]).path(), &["logs", "job.log"])
}

fn processes(log: &str) -> Vec<Value> {
    read(log)["processes"].as_array().unwrap().clone()
}

fn only_process(log: &str) -> Value {
    let mut all = processes(log);
    assert_eq!(all.len(), 1, "{all:#?}");
    all.remove(0)
}

fn threads(process: &Value) -> &[Value] {
    process["threads"].as_array().unwrap()
}

fn crashed(process: &Value) -> Option<&Value> {
    threads(process).iter().find(|thread| thread["crashed"] == true)
}

/// `?` for a frame with no name, and `!` before one that a signal interrupted.
fn stack(thread: &Value) -> String {
    let name = |frame: &Value| {
        let mark = if frame["interrupted"] == true { "!" } else { "" };
        format!("{mark}{}", frame["function"].as_str().unwrap_or("?"))
    };
    thread["frames"].as_array().unwrap().iter().map(name).collect::<Vec<_>>().join(" < ")
}

fn crashed_stack(process: &Value) -> String {
    stack(crashed(process).unwrap())
}

/// The values of the fact with this name in a process or a report, or `null`.
fn fact<'a>(owner: &'a Value, name: &str) -> &'a Value {
    let mut facts = owner["facts"].as_array().into_iter().flatten();
    facts.find(|fact| fact["name"] == name).map_or(&Value::Null, |fact| &fact["values"])
}
