//! Whole jobs with their verdicts, and what must not change a verdict.
//!
//! A file in `tests/jobs/` opens with what is expected, as `key: value`. Each of the job's files
//! follows under `--- NAME`. A line `@N text` stands for N lines in which `{}` counts from 1.

use std::collections::BTreeMap;
use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::run::{folder_with, project, report, root_cause};

#[derive(Clone, Debug)]
struct Job {
    name: String,
    expected: BTreeMap<String, String>,
    files: BTreeMap<String, Vec<String>>,
}

fn jobs() -> Vec<Job> {
    let read = |entry: fs::DirEntry| {
        let text = fs::read_to_string(entry.path()).unwrap();
        let mut parts = text.split("\n--- ");
        let pairs = parts.next().unwrap().lines().map(|line| line.split_once(": ").unwrap());
        let expected = pairs.map(|(key, value)| (key.into(), value.into())).collect();
        let file = |part: &str| {
            let (name, lines) = part.split_once('\n').unwrap();
            (name.into(), lines.lines().flat_map(spelt_out).collect())
        };
        Job {
            name: entry.file_name().display().to_string(),
            expected,
            files: parts.map(file).collect(),
        }
    };
    let mut jobs: Vec<Job> =
        fs::read_dir(project("tests/jobs")).unwrap().flatten().map(read).collect();
    jobs.sort_by(|a, b| a.name.cmp(&b.name));
    jobs
}

fn spelt_out(line: &str) -> Vec<String> {
    let Some((count, text)) = line.strip_prefix('@').and_then(|it| it.split_once(' ')) else {
        return vec![line.into()];
    };
    let numbered =
        |number: usize| text.split("\\n").map(move |it| it.replace("{}", &number.to_string()));
    (1..=count.parse().unwrap()).flat_map(numbered).collect()
}

impl Job {
    fn named(name: &str) -> Job {
        jobs().into_iter().find(|job| job.name == format!("{name}.job")).unwrap()
    }

    fn report(&self) -> Value {
        let files: Vec<_> = self
            .files
            .iter()
            .map(|(name, lines)| (name.as_str(), lines.join("\n") + "\n"))
            .collect();
        let names: Vec<&str> = files.iter().map(|(name, _)| *name).collect();
        report(folder_with(&files).path(), &[&["logs"], &names[..]].concat())
    }

    fn faults(&self) -> Vec<String> {
        let report = self.report();
        let root = root_cause(&report);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_string();
        let fault = |(key, expected): (&String, &String)| {
            let got = match key.as_str() {
                "outcome" => text(&report["outcome"]),
                "first" => format!(
                    "{}:{}",
                    text(&root["evidence"][0]["source"]),
                    root["evidence"][0]["line"]
                ),
                "says" => text(&root["explanation"]),
                key => text(&root[key]),
            };
            let fits = if key == "title" || key == "says" {
                got.contains(expected)
            } else {
                got == *expected
            };
            (!fits).then(|| format!("{}: {key} is `{got}`, not `{expected}`", self.name))
        };
        self.expected.iter().filter_map(fault).collect()
    }

    /// Puts lines before the one of this index, and moves the expected line down with it.
    fn insert(&mut self, file: &str, at: usize, lines: Vec<String>) {
        if let Some(first) = self.expected.get_mut("first")
            && let Some(line) = first.strip_prefix(&format!("{file}:"))
        {
            *first = format!("{file}:{}", line.parse::<usize>().unwrap() + lines.len());
        }
        self.files.get_mut(file).unwrap().splice(at..at, lines);
    }
}

#[test]
fn each_job_gets_its_verdict() {
    let faults: Vec<String> = jobs().iter().flat_map(Job::faults).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_log_too_large_to_repair_whole_gets_the_verdict_of_a_small_one() {
    for name in [
        "own-error-in-other-file-than-abort",
        "survived-error-then-a-bare-exit",
        "full-disk-inside-a-banner",
        "nextflow-task-gives-its-own-reason",
    ] {
        let mut job = Job::named(name);
        let file = job.expected["first"].split_once(':').unwrap().0.to_string();
        job.insert(
            &file,
            0,
            spelt_out("@50000 tile {} of the coast is loaded, checked and indexed"),
        );
        assert_eq!(job.faults(), [""; 0]);
    }
}

fn with_a_first_line() -> impl Strategy<Value = Job> {
    prop::sample::select(Vec::from_iter(
        jobs().into_iter().filter(|job| job.expected.contains_key("first")),
    ))
}

fn ordinary_output() -> impl Strategy<Value = Vec<String>> {
    let texts =
        ["tile {} is loaded", "t = 0.{} residual 1.{}e-4", "{} 0.5 0.25", "rms error = 0.0{}"];
    (1..400usize, prop::sample::select(texts.to_vec()))
        .prop_map(|(count, text)| spelt_out(&format!("@{count} {text}")))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..Default::default() })]

    #[test]
    fn a_harmless_extra_file_never_changes_the_cause(mut job in with_a_first_line(), name in "[az]\\.txt", lines in ordinary_output()) {
        job.files.insert(name, lines);
        prop_assert_eq!(job.faults(), [""; 0]);
    }

    #[test]
    fn ordinary_output_before_the_error_never_changes_the_cause(mut job in with_a_first_line(), at: prop::sample::Index, lines in ordinary_output()) {
        let first = job.expected["first"].clone();
        let (file, line) = first.split_once(':').unwrap();
        // The lines of an error's own report stay together.
        let before = &job.files[file][..line.parse::<usize>().unwrap() - 1];
        let is_a_count = |line: &&String| line.contains(|c: char| c.is_ascii_digit()) && !line.contains([':', '"', '(']);
        let places: Vec<usize> = [0].into_iter().chain(before.iter().zip(1..).filter(|(line, _)| is_a_count(line) && !line.starts_with(' ')).map(|(_, at)| at)).collect();
        job.insert(file, *at.get(&places), lines);
        prop_assert_eq!(job.faults(), [""; 0]);
    }
}
