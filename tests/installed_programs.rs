//! Holds `hpcdiag check` to the programs of this machine, and to its real loader.

mod binary;

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use rayon::prelude::*;
use serde_json::Value;

fn programs() -> Vec<PathBuf> {
    let is_elf = |path: &PathBuf| {
        let mut magic = [0; 4];
        std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
            && &magic == b"\x7fELF"
    };
    let paths = Path::new("/usr/bin")
        .read_dir()
        .unwrap()
        .filter_map(|entry| entry.unwrap().path().canonicalize().ok());
    paths
        .filter(|path| path.is_file())
        .filter(is_elf)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

fn output(program: &str, arguments: &[&str], path: &Path) -> String {
    let mut command = Command::new(program);
    command.args(arguments).arg(path).env_remove("LD_LIBRARY_PATH").env_remove("HPCDIAG_RULES");
    String::from_utf8(command.output().unwrap().stdout).unwrap()
}

fn files<'a>(paths: impl Iterator<Item = &'a str>) -> BTreeSet<PathBuf> {
    paths.map(|path| Path::new(path).canonicalize().unwrap()).collect()
}

/// What is wrong with hpcdiag's answer for one program.
fn fault(program: &Path) -> Option<String> {
    let json = output(&binary::path(), &["check", "--format", "json"], program);
    let Ok(report) = serde_json::from_str::<Value>(&json) else {
        return Some(format!("{program:?}: no report"));
    };
    let listing = output("ldd", &[], program);
    let cause = report["diagnoses"]
        .as_array()
        .unwrap()
        .iter()
        .find(|diagnosis| diagnosis["role"] == "cause");
    if listing.contains("not found") {
        return cause.is_none().then(|| format!("{program:?}: no cause, but ldd says {listing}"));
    } else if let Some(cause) = cause {
        return Some(format!("{program:?}: {}", cause["title"]));
    }
    let facts = report["facts"].as_array().into_iter().flatten();
    let ours = files(
        facts
            .filter(|fact| fact["name"] == "loaded-library")
            .filter_map(|fact| fact["values"]["path"].as_str()),
    );
    let theirs = files(listing.split_whitespace().filter(|word| word.starts_with('/')));
    (ours != theirs).then(|| {
        format!("{program:?}: differs from ldd in {:?}", ours.symmetric_difference(&theirs))
    })
}

#[test]
#[ignore = "needs ldd, and a minute or two"]
fn healthy_programs_have_no_cause_and_the_libraries_that_ldd_lists() {
    let programs = programs();
    assert!(programs.len() > 50, "only {} programs in /usr/bin", programs.len());
    let faults: Vec<_> = programs.par_iter().filter_map(|program| fault(program)).collect();
    assert!(faults.is_empty(), "of {} programs:\n{}", programs.len(), faults.join("\n"));
    println!("{} programs checked", programs.len());
}
