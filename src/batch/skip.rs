//! Knows text that is no job's output: sources, scripts, data, and what hpcdiag itself wrote.

use std::io::Read;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::naming;
use crate::input::Input;

const HEAD_BYTES: u64 = 512;
const NOT_LOGS: &[&str] = &[
    "c", "cc", "cpp", "cxx", "cu", "h", "hh", "hpp", "f", "f77", "f90", "f95", "f03", "f08", "py",
    "rs", "go", "java", "jl", "js", "sh", "pbs", "sbatch", "slurm", "cmake", "mk", "tex", "json",
    "xml", "yaml", "yml", "toml", "ini", "cfg", "conf", "nml", "csv", "tsv", "dat", "xyz", "pdb",
    "vtk", "svg", "dot", "sarif",
];
const NOT_LOG_STEMS: &[&str] = &["readme", "license", "licence", "makefile", "cmakelists"];

pub fn is_no_log(input: &Input) -> bool {
    // How each format of `report/` opens.
    static OURS: LazyLock<Regex> = LazyLock::new(|| {
        let openings = [
            r"(?:<!doctype html>\s*)?<!-- hpcdiag -->",
            r#"<\?xml[^>]*>\s*<testsuites name="hpcdiag""#,
            r#"\{"\$schema":"[^"]*sarif"#,
            r#"\{"schema":[0-9]+,"kind""#,
            r"::(?:error|warning|notice) [^\n]*title=hpcdiag",
            r"hpcdiag triage: ",
            r"digraph calls ",
            r"No failure found\n",
            r"(?:[^\n]*\n){0,2}[^\n]*(?:certain|likely|possible) · [a-z-]+\n",
        ];
        Regex::new(&format!("^(?:{})", openings.join("|"))).expect("a valid pattern")
    });
    let mut head = Vec::new();
    if input.stream().and_then(|stream| stream.take(HEAD_BYTES).read_to_end(&mut head)).is_err() {
        return false;
    }
    if OURS.is_match(&head) {
        return true;
    }
    let name = naming::split(&input.name).1.to_ascii_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    !naming::is_output(&input.name)
        && (head.is_empty()
            || head.starts_with(b"#!")
            || NOT_LOGS.contains(&extension)
            || NOT_LOG_STEMS.contains(&stem))
}
