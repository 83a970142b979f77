//! The built-in rules, and what a site's rule author meets.

use crate::run::{folder_with, project, report, root_cause, run};

const RULE: &str = r#"format = 1

[[rule]]
id = "site-licence"
cause = "launch-failure"
title = "No licence from {server}"
advice = ["Ask the desk."]
when.line = 'cannot reach licence server (?<server>\S+)'
examples.match = ["cannot reach licence server lic1"]
examples.no_match = ["using licence server lic1"]
"#;
const LOG: &str = "solver: cannot reach licence server lic1\n=>> PBS: job killed: walltime 153 exceeded limit 120\n";

#[test]
fn every_built_in_rule_passes_its_examples() {
    let outcome = run(&project("."), &["rules", "test"]);
    assert_eq!(outcome.code, Some(0), "{}", outcome.stdout);
}

#[test]
fn every_cause_has_a_rule() {
    let listed = report(&project("."), &["rules", "list"]);
    let causes = std::fs::read_to_string(project("rules/vocabulary/causes.toml")).unwrap();
    for cause in causes
        .lines()
        .filter_map(|line| line.strip_prefix("name = "))
        .map(|name| name.trim_matches('"'))
    {
        let has_rule =
            listed["rules"].as_array().unwrap().iter().any(|rule| rule["cause"] == cause);
        assert!(has_rule || cause == "unknown", "{cause}");
    }
}

#[test]
fn a_site_rule_is_added_and_a_built_in_one_switched_off() {
    let off = "format = 1\ndisable = [\"pbs-walltime\"]\n";
    let folder = folder_with(&[("site/licence.toml", RULE), ("off/pbs.toml", off), ("log", LOG)]);
    let with = report(folder.path(), &["logs", "log", "--rules", "site"]);
    assert_eq!(root_cause(&with)["title"], "No licence from lic1");
    assert_eq!(with["diagnoses"][1]["role"], "consequence");
    let without = report(folder.path(), &["logs", "log", "--rules", "off"]);
    assert_ne!(root_cause(&without)["rule"], "pbs-walltime");
}

#[test]
fn a_shown_rule_is_a_rule_file_that_replaces_the_original() {
    let shown = run(&project("."), &["rules", "show", "pbs-walltime"]).stdout;
    let folder = folder_with(&[
        ("site/pbs.toml", shown.replace("title = \"", "title = \"Ours: ")),
        ("log", LOG.into()),
    ]);
    let report = report(folder.path(), &["logs", "log", "--rules", "site"]);
    assert!(root_cause(&report)["title"].as_str().unwrap().starts_with("Ours: "));
}

#[test]
fn a_broken_rule_file_gets_its_name_line_and_reason() {
    for (good, bad, message) in [
        ("advice", "advise", "site/a.toml:7: unknown field `advise`"),
        ("when.line", "when.lines", "site/a.toml:8: unknown field `lines`"),
        ("launch-failure", "lunch", "site/a.toml:3: rule `site-licence`: `lunch` is no cause"),
        ("{server}", "{sever}", "nothing captures `{sever}`"),
        (r"\S+)'", r"\S+'", "unclosed group"),
        ("cannot reach licence server (?", "(?", "needs 4 plain characters"),
        (
            "format = 1",
            "format = 1\ndisable = [\"pbs-waltime\"]",
            "site/a.toml:2: no rule has the id `pbs-waltime`",
        ),
        ("format = 1", "format = 2", "site/a.toml:1: this hpcdiag reads rule format 1, not 2"),
    ] {
        let folder =
            folder_with(&[("site/a.toml", RULE.replacen(good, bad, 1)), ("log", LOG.into())]);
        let outcome = run(folder.path(), &["logs", "log", "--rules", "site"]);
        assert_eq!(outcome.code, Some(2), "{bad}");
        assert!(outcome.stderr.contains(message), "{}", outcome.stderr);
    }
}

#[test]
fn an_example_that_fails_makes_the_test_command_fail() {
    let folder =
        folder_with(&[("site/a.toml", RULE.replace("using licence", "cannot reach licence"))]);
    let outcome = run(folder.path(), &["rules", "test", "site"]);
    assert_eq!(outcome.code, Some(1));
    assert!(
        outcome.stdout.contains("`site-licence`: examples.no_match 1: matches"),
        "{}",
        outcome.stdout
    );
}

#[test]
fn a_log_in_latin_1_gets_the_verdict_of_one_in_utf_8() {
    let text = "./run.sh: ligne 9 : 4021 Processus arrêté ./solver\n";
    let latin_1: Vec<u8> = text.chars().map(|letter| letter as u8).collect();
    let folder = folder_with(&[("utf-8.log", text.as_bytes()), ("latin-1.log", &latin_1)]);
    for name in ["utf-8.log", "latin-1.log"] {
        assert_eq!(root_cause(&report(folder.path(), &[name]))["signal"], "SIGKILL", "{name}");
    }
}

const QUOTA_RULES: &str = r#"format = 1

[patterns]
tokens = '(?<used>\d+) of (?<limit>\d+) tokens'

[[fact]]
name = "site-tokens"
about = "What the site's meter said."
values = ["used", "limit"]

[[statement]]
fact = "site-tokens"
when.line = 'meter reading: %{tokens}'
examples = ["meter reading: 4 of 9 tokens"]

[[rule]]
id = "site-tokens-spent"
cause = "license-failure"
confidence = "certain"
title = "The job used {used} tokens of {limit}"
advice = ["Ask for more."]
when.fact = "site-tokens"
when.compare = "used > limit"
when.finding = "exit"
examples.match = ["meter reading: 12 of 9 tokens\nsrun: error: n1: task 0: Exited with exit code 3"]
examples.no_match = ["meter reading: 12 of 9 tokens"]
"#;

#[test]
fn a_rule_may_compare_what_a_line_states_and_ask_for_another_finding() {
    let exit = "srun: error: n1: task 0: Exited with exit code 3\n";
    let folder = folder_with(&[
        ("site/tokens.toml", QUOTA_RULES.to_string()),
        ("over", format!("meter reading: 100 of 99 tokens\n{exit}")),
        ("under", format!("meter reading: 99 of 100 tokens\n{exit}")),
    ]);
    let tested = run(folder.path(), &["rules", "test", "--strict", "site"]);
    assert_eq!(tested.code, Some(0), "{}{}", tested.stdout, tested.stderr);
    let verdict = |log| report(folder.path(), &["logs", log, "--rules", "site"]);
    assert_eq!(root_cause(&verdict("over"))["title"], "The job used 100 tokens of 99");
    assert_ne!(root_cause(&verdict("under"))["rule"], "site-tokens-spent");
}

#[test]
fn an_example_that_another_cause_wins_fails() {
    let beaten = RULE.replace(
        r#"match = ["cannot reach"#,
        r#"match = ["slurmstepd: error: Detected 1 oom_kill event in StepId=7.0\ncannot reach"#,
    );
    let folder = folder_with(&[("site/licence.toml", beaten)]);
    let outcome = run(folder.path(), &["rules", "test", "--strict", "site"]);
    assert_eq!(outcome.code, Some(1));
    assert!(outcome.stdout.contains("site-licence"), "{}", outcome.stdout);
}

#[test]
fn a_pattern_without_an_example_is_reported_and_fails_only_a_strict_test() {
    let wider = RULE.replace(
        r"'cannot reach licence server (?<server>\S+)'",
        r"['cannot reach licence server (?<server>\S+)', 'lost the daemon on (?<server>\S+)']",
    );
    let folder = folder_with(&[("site/licence.toml", wider)]);
    let outcome = run(folder.path(), &["rules", "test", "site"]);
    assert_eq!(outcome.code, Some(0));
    assert!(outcome.stderr.contains("lost the daemon"), "{}", outcome.stderr);
    assert_eq!(run(folder.path(), &["rules", "test", "--strict", "site"]).code, Some(1));
}
