//! `hpcdiag triage`.

mod archives;
mod fingerprints;
mod gate;
mod jobs;
mod unread;

use std::path::Path;

use serde_json::Value;

/// The JSON of a triage that must run.
pub fn triage(folder: &Path, arguments: &[&str]) -> Value {
    crate::run::report(folder, &[&["triage", "--fail-on", "never"], arguments].concat())
}

/// One field of each element of a list.
pub fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
