//! Knows the files of a walk that are no job's output: programs, sources, scripts, data, and what hpcdiag itself wrote.

use std::io::Read;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::naming;
use crate::input::{Input, Kind};
use crate::pattern::pattern;
use crate::rules::RuleSet;
use crate::triage::Skip;

const HEAD_BYTES: u64 = 512;

/// What has the name of a job's output is read, or reported as unreadable, whatever it holds.
pub fn reason(input: &Input, rules: &RuleSet) -> Option<Skip> {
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
        Kind::Text => of_text(input, rules),
    }
}

/// For a file that cannot be opened, the name is all that there is to go by.
pub fn is_named_as_no_log(path: &str, rules: &RuleSet) -> bool {
    let name = naming::split(path).1;
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let has =
        |phrase, part: &str| rules.phrase(phrase).iter().any(|it| it.eq_ignore_ascii_case(part));
    !naming::is_output(path)
        && (has("no-log-extension", &extension(path)) || has("no-log-name", stem))
}

fn extension(path: &str) -> String {
    naming::split(path).1.rsplit_once('.').map_or("", |(_, end)| end).to_ascii_lowercase()
}

fn of_text(input: &Input, rules: &RuleSet) -> Option<Skip> {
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
    (is_empty_or_a_script || is_named_as_no_log(&input.name, rules)).then_some(Skip::NoLog)
}
