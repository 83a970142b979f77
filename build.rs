//! Lists the files under `rules/`, so that a new one is built in without a change to the code.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=rules");
    let (mut names, mut folders) = (Vec::new(), vec![PathBuf::from("rules")]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            match entry?.path() {
                path if path.is_dir() => folders.push(path),
                path => names.push(path.to_string_lossy().into_owned()),
            }
        }
    }
    names.retain(|name| name.ends_with(".toml"));
    names.sort();
    let entry = |name: &String| {
        format!(r#"("{name}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/{name}"))),"#)
    };
    let list: String = names.iter().map(entry).collect();
    let folder = env::var_os("OUT_DIR").map(PathBuf::from).unwrap_or_default();
    fs::write(folder.join("rule_files.rs"), format!("&[{list}]"))
}
