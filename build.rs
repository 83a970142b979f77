//! Lists the files of `rules/`, so that a new one is built in without a change to the code.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=rules");
    let mut names = Vec::new();
    for entry in fs::read_dir("rules")? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.retain(|name| name.ends_with(".toml"));
    names.sort();
    let entry = |name: &String| {
        format!(
            r#"("rules/{name}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/rules/{name}"))),"#
        )
    };
    let list: String = names.iter().map(entry).collect();
    let folder = env::var_os("OUT_DIR").map(PathBuf::from).unwrap_or_default();
    fs::write(folder.join("rule_files.rs"), format!("&[{list}]"))
}
