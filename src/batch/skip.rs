//! Knows the files of a walk that are no job's output: programs, sources, scripts, data, and what hpcdiag itself wrote.

use std::io::Read;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::naming;
use crate::input::{Input, Kind};
use crate::pattern::pattern;
use crate::triage::Skip;

const HEAD_BYTES: u64 = 512;
const NOT_LOGS: &[&str] = &[
    "c", "cc", "cpp", "cxx", "cu", "h", "hh", "hpp", "f", "f77", "f90", "f95", "f03", "f08", "py",
    "rs", "go", "java", "jl", "js", "sh", "pbs", "sbatch", "slurm", "cmake", "mk", "tex", "json",
    "xml", "yaml", "yml", "toml", "ini", "cfg", "conf", "nml", "csv", "tsv", "dat", "xyz", "pdb",
    "vtk", "svg", "dot", "sarif",
];
const NOT_LOG_STEMS: &[&str] = &["readme", "license", "licence", "makefile", "cmakelists"];

/// What has the name of a job's output is read, or reported as unreadable, whatever it holds.
pub fn reason(input: &Input) -> Option<Skip> {
    let is_output = naming::is_output(&input.name);
    match input.kind {
        Kind::Core | Kind::Tar => None,
        // Checkpoints, arrays and Java's libraries are zip archives too.
        Kind::Zip if extension(&input.name) == "zip" => None,
        Kind::Program => Some(Skip::Program),
        Kind::Triage => Some(Skip::OwnReport),
        Kind::Report => (!is_output).then_some(Skip::OwnReport),
        Kind::Zip => Some(Skip::Binary),
        Kind::Binary => (!is_output).then_some(Skip::Binary),
        Kind::Text => of_text(input),
    }
}

/// For a file that cannot be opened, the name is all that there is to go by.
pub fn is_named_as_no_log(path: &str) -> bool {
    let name = naming::split(path).1.to_ascii_lowercase();
    let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
    !naming::is_output(path)
        && (NOT_LOGS.contains(&&*extension(path)) || NOT_LOG_STEMS.contains(&stem))
}

fn extension(path: &str) -> String {
    naming::split(path).1.rsplit_once('.').map_or("", |(_, end)| end).to_ascii_lowercase()
}

fn of_text(input: &Input) -> Option<Skip> {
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
        ];
        Regex::new(&format!("^(?:{})", openings.join("|"))).expect("a valid pattern")
    });
    let mut head = Vec::new();
    input.stream().and_then(|stream| stream.take(HEAD_BYTES).read_to_end(&mut head)).ok()?;
    let is_output = naming::is_output(&input.name);
    // `watch` writes the same verdict into a job's log, so only the name marks a saved one.
    let verdict =
        pattern!(r"^(?:No failure found|(?:.{70,}\n)*.*(?:certain|likely|possible|failed) · )");
    let is_saved_verdict = !is_output
        && extension(&input.name) == "txt"
        && verdict.is_match(&String::from_utf8_lossy(&head));
    if is_saved_verdict || OURS.is_match(&head) {
        return Some(Skip::OwnReport);
    }
    let is_empty_or_a_script = !is_output && (head.is_empty() || head.starts_with(b"#!"));
    (is_empty_or_a_script || is_named_as_no_log(&input.name)).then_some(Skip::NoLog)
}
