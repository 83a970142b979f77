//! The output formats, and redaction.

use crate::night::{exit, night, write, write_job_with_markup};
use crate::run::{project, report, run};
use crate::triage::triage;

const FORMATS: [&str; 7] = ["text", "json", "markdown", "html", "junit", "sarif", "github"];

#[test]
fn each_format_serves_a_single_job() {
    let samples = project("samples");
    let found = report(&samples, &["gdb-backtrace.txt"]);
    let function = found["diagnoses"][0]["blame"]["function"].as_str().unwrap();
    for format in FORMATS {
        let outcome = run(&samples, &["gdb-backtrace.txt", "--format", format]);
        assert!(outcome.stdout.contains(function), "{format}: {}", outcome.stdout);
    }
}

#[test]
fn text_from_inputs_stays_text() {
    let folder = night(0);
    write_job_with_markup(folder.path());
    let output = |format| run(folder.path(), &["triage", "runs", "--format", format]).stdout;
    for format in ["text", "markdown", "html", "junit"] {
        let text = output(format);
        assert!(text.contains("onerror") && !text.contains(['\x1b', '\u{202e}']), "{format}");
        assert!(text.lines().all(|line| !line.trim_start().starts_with("::error")), "{format}");
    }
    assert!(!output("html").contains("<img") && !output("junit").contains("]]>"));
    let commands = output("github");
    let words: Vec<_> = commands.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(words, ["::error", "::notice"]);
}

#[test]
fn redaction_replaces_each_name_alike_in_every_format() {
    let folder = night(0);
    write(folder.path(), "runs/a.out", exit("ERROR: cannot map /home/marit/x for marit", "tyr", 0));
    write(
        folder.path(),
        "runs/marit-tyr.out",
        exit("ERROR: no reply from tyr.example.org", "odin", 0),
    );
    for format in FORMATS {
        for input in [&["triage", "runs"][..], &["runs/a.out"]] {
            let text =
                run(folder.path(), &[input, &["--redact", "--format", format]].concat()).stdout;
            let leaks = ["marit", "tyr", "odin.", "example.org"].map(|name| text.contains(name));
            assert!(!text.is_empty() && leaks == [false; 4], "{format}: {text}");
        }
    }
    let jobs = &triage(folder.path(), &["runs", "--redact"])["jobs"];
    let host = |job: usize| jobs[job]["report"]["diagnoses"][0]["hosts"][0].as_str().unwrap();
    assert!(host(0) != host(1) && jobs[1]["name"].as_str().unwrap().contains(host(0)));
}

#[test]
fn redaction_masks_secrets_and_addresses_in_every_format_and_kept_line() {
    let folder = night(0);
    let lines = "2024-05-07 21:02:19 export  STORE_SECRET_KEY=HIDDENa1\nusing HIDDENa1\n\
        ERROR: 401 from https://me:HIDDENb@example.org/?token=HIDDENc at [2001:db8::beef]:443";
    write(folder.path(), "runs/a.out", exit(lines, "cn1", 0));
    for format in FORMATS {
        for input in [&["triage", "runs"][..], &["runs/a.out"]] {
            let text =
                run(folder.path(), &[input, &["--redact", "--format", format]].concat()).stdout;
            let leaks = ["HIDDEN", "::beef"].map(|secret| text.contains(secret));
            assert!(text.contains("401 from") && leaks == [false; 2], "{format}: {text}");
        }
    }
}

#[test]
fn a_name_from_the_log_is_quoted_in_a_suggested_command() {
    let folder = night(0);
    write(folder.path(), "a.out", "slurmstepd: error: execve(): /a/$(id): Permission denied\n");
    let advice = report(folder.path(), &["a.out"])["diagnoses"][0]["advice"].to_string();
    assert!(advice.contains("`ls -l '/a/$(id)'`"), "{advice}");
}

#[test]
fn an_unclear_job_shows_its_last_lines() {
    let folder = night(0);
    write(folder.path(), "a.out", "step 1\nwriting tile 12\n");
    for format in ["markdown", "html", "junit"] {
        let text = run(folder.path(), &["a.out", "--format", format]).stdout;
        assert!(
            text.contains("no sign that the job finished") && text.contains("tile 12"),
            "{text}"
        );
    }
}

#[test]
fn a_stack_without_a_fault_is_headed_by_where_it_stands() {
    let folder = night(0);
    let stack = "#0  0x7f01 in recv () from /lib64/libc.so.6\n#1  0x4011 in main () at a.c:9\n";
    write(folder.path(), "a.txt", stack);
    for format in ["text", "markdown", "html"] {
        let text = run(folder.path(), &["a.txt", "--format", format]).stdout;
        assert!(text.contains("blocked in recv") && !text.contains("No failure found"), "{text}");
    }
}

#[test]
fn markdown_shows_what_was_set_aside_and_where_the_run_left_a_good_one() {
    let folder = night(0);
    write(folder.path(), "good.out", "reading the mesh\nsolving\nwriting the tiles\n");
    write(folder.path(), "a.out", exit("reading the mesh\nERROR: no solver", "cn1", 0));
    let arguments = ["logs", "a.out", "--good", "good.out", "--why", "--format", "markdown"];
    let text = run(folder.path(), &arguments).stdout;
    assert!(text.contains("Set aside") && text.contains("the good run then"), "{text}");
}
