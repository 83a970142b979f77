//! Starts hpcdiag in a folder of its own, and reads what it prints.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

/// A path in the repository.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The program, with none of the variables set that would change its output.
pub fn hpcdiag(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hpcdiag"));
    command.current_dir(folder).args(arguments);
    for variable in ["HPCDIAG_RULES", "NO_COLOR", "CLICOLOR_FORCE", "COLUMNS"] {
        command.env_remove(variable);
    }
    command
}

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Outcome {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

pub fn run(folder: &Path, arguments: &[&str]) -> Outcome {
    hpcdiag(folder, arguments).output().unwrap().into()
}

/// The JSON report of a run that must succeed.
pub fn report(folder: &Path, arguments: &[&str]) -> Value {
    let outcome = run(folder, &[arguments, &["--format", "json"]].concat());
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
    parsed(&outcome.stdout)
}

/// Reads a report, whose facts may have only the values that their `[[fact]]` tables list.
pub fn parsed(json: &str) -> Value {
    static TABLES: LazyLock<Vec<Value>> = LazyLock::new(|| {
        let files = glob::glob(&project("rules/**/*.toml").to_string_lossy()).unwrap();
        let read = |path| toml::from_str::<Value>(&std::fs::read_to_string(path).unwrap()).unwrap();
        files.flat_map(|path| items(&read(path.unwrap())["fact"]).to_vec()).collect()
    });
    fn items(list: &Value) -> &[Value] {
        list.as_array().map_or(&[], Vec::as_slice)
    }
    let report: Value = serde_json::from_str(json).unwrap();
    let owners = items(&report["processes"]).iter().chain([&report]);
    for fact in
        owners.filter(|_| report["kind"] == "report").flat_map(|owner| items(&owner["facts"]))
    {
        let table = TABLES.iter().find(|table| table["name"] == fact["name"]).unwrap();
        for key in fact["values"].as_object().unwrap().keys() {
            assert!(items(&table["values"]).contains(&key.as_str().into()), "{key} of {fact}");
        }
    }
    report
}

/// `null` for a healthy job.
pub fn root_cause(report: &Value) -> &Value {
    let mut diagnoses = report["diagnoses"].as_array().unwrap().iter();
    diagnoses.find(|diagnosis| diagnosis["role"] == "cause").unwrap_or(&Value::Null)
}

/// A temporary folder that holds these files.
pub fn folder_with(files: &[(&str, impl AsRef<[u8]>)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    folder
}
