//! Files that earlier releases wrote or read still open whole. The fixtures are never edited.

use serde_json::Value;

use crate::run::{folder_with, project, report, root_cause, run};

/// Whether all that `old` holds is in `new`, which may have more fields.
fn is_kept(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), _) => old.iter().all(|(key, value)| is_kept(value, &new[key])),
        (Value::Array(old), Value::Array(new)) => {
            old.iter().all(|item| new.iter().any(|other| is_kept(item, other)))
        }
        _ => old == new,
    }
}

#[test]
fn a_report_of_schema_1_opens_whole() {
    let folder = project("tests/fixtures");
    let stored: Value =
        serde_json::from_slice(&std::fs::read(folder.join("report-v1.json")).unwrap()).unwrap();
    let read = report(&folder, &["report-v1.json"]);
    for part in ["processes", "logs", "warnings"] {
        assert!(
            stored[part].as_array().is_some_and(|items| !items.is_empty())
                && is_kept(&stored[part], &read[part]),
            "{part}"
        );
    }
    assert_eq!(root_cause(&read)["cause"], root_cause(&stored)["cause"]);
}

#[test]
fn a_rule_file_of_format_1_loads_and_passes_its_examples() {
    let outcome = run(&project("tests/fixtures"), &["rules", "test", "rules-v1.toml"]);
    assert_eq!(outcome.stdout, "2 rules, 4 examples, 0 failed\n", "{}", outcome.stderr);
}

#[test]
fn no_released_rule_id_is_gone() {
    let listed = report(&project("."), &["rules", "list"]);
    let rules = listed["rules"].as_array().unwrap();
    let released = std::fs::read_to_string(project("tests/fixtures/rule-ids.txt")).unwrap();
    for id in released.lines() {
        assert!(rules.iter().any(|rule| rule["id"] == id), "{id}");
    }
}

const FAILED_IMPORT: &str = "Traceback (most recent call last):
  File \"/home/a/fit.py\", line 2, in <module>
    import mesher
  File \"/sw/lib/python3.11/site-packages/mesher.py\", line 9, in <module>
    limit = SETTINGS['limit']
KeyError: 'limit'
";

#[test]
fn a_triage_without_languages_and_blamed_frames_keeps_its_fingerprints() {
    let folder = folder_with(&[("fit.e1", FAILED_IMPORT)]);
    let fresh = report(folder.path(), &["triage", "fit.e1", "--fail-on", "never"]);
    assert_eq!(root_cause(&fresh["jobs"][0]["report"])["stack"]["frame"], 1);
    let saved = run(folder.path(), &["triage", "fit.e1", "--format", "json"]).stdout;
    let old = saved.replace(r#","language":"python""#, "").replace(r#","frame":1"#, "");
    assert!(!old.contains(r#""python""#) && !old.contains(r#""frame""#));
    std::fs::write(folder.path().join("old.json"), old).unwrap();
    let read = report(folder.path(), &["triage", "old.json", "--fail-on", "never"]);
    assert_eq!(read["jobs"], fresh["jobs"]);
}
