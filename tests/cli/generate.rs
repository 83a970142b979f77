//! Completions and man pages.

use tempfile::TempDir;

use crate::run::{folder_with, run};

#[test]
fn completions_know_each_commands_options() {
    let folder = TempDir::new().unwrap();
    for shell in ["bash", "zsh", "fish"] {
        let outcome = run(folder.path(), &["completions", shell]);
        assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
        assert!(outcome.stdout.contains("sysroot") && outcome.stdout.contains("dlopen"), "{shell}");
    }
}

#[test]
fn manual_has_a_page_with_examples_for_each_command() {
    let folder = TempDir::new().unwrap();
    assert_eq!(run(folder.path(), &["manual", "man/man1"]).code, Some(0));
    for page in ["hpcdiag.1", "hpcdiag-logs.1", "hpcdiag-check.1"] {
        let text = std::fs::read_to_string(folder.path().join("man/man1").join(page)).unwrap();
        assert!(text.contains(".SH SYNOPSIS") && text.contains("Examples:"), "{page}");
    }
}

#[test]
fn manual_that_cannot_be_written_names_the_folder() {
    let folder = folder_with(&[("taken", "")]);
    let outcome = run(folder.path(), &["manual", "taken"]);
    assert_eq!(outcome.code, Some(2));
    assert!(outcome.stderr.contains("man pages to taken"), "{}", outcome.stderr);
}
