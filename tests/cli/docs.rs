//! What the docs show is what the program does.

use std::fs;

use regex::Regex;

use crate::run::{folder_with, project, run};

fn page(path: &str) -> String {
    fs::read_to_string(project(path)).unwrap()
}

fn pages() -> Vec<String> {
    let docs = fs::read_dir(project("docs"))
        .unwrap()
        .map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    docs.filter(|path| path.ends_with(".md"))
        .chain(["README.md".into(), "samples/README.md".into()])
        .collect()
}

fn first_block<'a>(page: &'a str, language: &str) -> &'a str {
    page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

#[test]
fn the_readme_shows_the_start_of_the_report_that_each_command_prints() {
    let readme = page("README.md");
    let blocks = Vec::from_iter(readme.split("```console\n$ hpcdiag ").skip(1));
    for block in &blocks {
        let (command, shown) = block.split_once("```").unwrap().0.split_once('\n').unwrap();
        let printed = run(&project("."), &Vec::from_iter(command.split(' '))).stdout;
        assert!(printed.starts_with(shown), "{printed}");
    }
    let first = blocks[0].lines().next().unwrap();
    assert!(first_block(&readme, "sh").starts_with(&format!("cargo run -- {first}\n")));
}

#[test]
fn the_catalogue_is_current() {
    let printed = run(&project("."), &["rules", "list", "--format", "markdown"]).stdout;
    assert!(
        printed == page("docs/catalogue.md"),
        "run: hpcdiag rules list --format markdown > docs/catalogue.md"
    );
}

#[test]
fn the_five_minute_rule_works() {
    let folder =
        folder_with(&[("site-rules/licence.toml", first_block(&page("docs/rules.md"), "toml"))]);
    assert_eq!(run(folder.path(), &["rules", "test", "site-rules"]).code, Some(0));
}

#[test]
fn every_link_leads_to_a_file() {
    let link = Regex::new(r"\]\(([\w./-]+)[#)]").unwrap();
    for path in pages() {
        for found in link.captures_iter(&page(&path)) {
            assert!(project(&path).with_file_name(&found[1]).exists(), "{path}: {}", &found[1]);
        }
    }
}

#[test]
fn every_flag_given_to_hpcdiag_exists() {
    let command = Regex::new(r"[^/]hpcdiag ([^`|#\n]*?)(?: -- |[`|#\n])").unwrap();
    let commands = ["--help", "logs", "triage", "snapshot", "watch", "check"];
    let help = commands.map(|name| run(&project("."), &[name, "--help"]).stdout);
    assert!(help.iter().all(|text| text.contains("Examples:")));
    for path in pages() {
        for found in command.captures_iter(&page(&path)) {
            // Quoted words are another program's.
            let mut words = found[1].split('\'').step_by(2).flat_map(|part| part.split([' ', '=']));
            let help =
                &help[commands.iter().position(|name| found[1].starts_with(name)).unwrap_or(0)];
            let is_unknown = |word: &&str| {
                word.starts_with("--") && !help.contains(word.trim_end_matches([']', ',', '.']))
            };
            assert_eq!(words.find(is_unknown), None, "{path}: {}", &found[0]);
        }
    }
}
