//! Files that are not what they should be, or are past a limit.

use std::fs;
use std::process::Command;

use super::bench::Bench;
use crate::run::run;

/// Where a 64-bit ELF header has the offset of the section headers.
const E_SHOFF: std::ops::Range<usize> = 40..48;

fn bench() -> Bench {
    let bench = Bench::with(&[
        (
            "main.c",
            "extern int table[]; int pressure(void); int main(void) { return pressure() + *table; }",
        ),
        ("eos.c", "int table[4]; int pressure(void) { return table[1]++; }"),
        ("job.sh", "#!/bin/sh\n./program\n"),
        ("empty", ""),
    ]);
    bench.library("libeos.so", "eos.c -Wl,-Bsymbolic,-z,noseparate-code -s");
    bench.cc("program", "main.c libeos.so -Wl,-rpath,$ORIGIN");
    bench
}

#[test]
fn what_is_not_a_program_gets_an_error_with_its_name_and_the_cause() {
    let bench = bench();
    bench.cc("eos.o", "-c eos.c");
    let causes = [
        ("job.sh", "is a script"),
        ("empty", "is empty"),
        ("eos.c", "not an ELF file"),
        ("eos.o", "not a program"),
        ("absent", "No such file"),
        (".", "not a regular file"),
    ];
    for (name, cause) in causes {
        let outcome = run(bench.folder(), &["check", name]);
        assert_eq!(outcome.code, Some(2));
        let expected = format!("cannot check {name}");
        assert!(
            outcome.stderr.contains(&expected) && outcome.stderr.contains(cause),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn library_that_is_a_fifo_is_not_opened() {
    let bench = bench();
    fs::remove_file(bench.path("libeos.so")).unwrap();
    assert!(Command::new("mkfifo").arg(bench.path("libeos.so")).status().unwrap().success());
    assert!(bench.check("program").says("explanation").contains("not a regular file"));
}

#[test]
fn library_that_is_cut_short_cannot_be_loaded() {
    let bench = bench();
    let whole = fs::read(bench.path("libeos.so")).unwrap();
    for length in [0, 3, 20, 64, 200, 1000] {
        fs::write(bench.path("libeos.so"), &whole[..length]).unwrap();
        assert_eq!(bench.check("program").rules(), ["check-unusable-library"], "cut at {length}");
    }
}

#[test]
fn library_without_section_headers_loads_with_a_warning() {
    let bench = bench();
    let mut bytes = fs::read(bench.path("libeos.so")).unwrap();
    bytes[E_SHOFF].fill(0xff);
    fs::write(bench.path("libeos.so"), bytes).unwrap();
    let checked = bench.check("program");
    assert!(checked.rules().is_empty() && checked.warns("symbols-unread"));
}

#[test]
fn damage_anywhere_in_a_library_still_gives_a_report() {
    const ROUNDS: usize = 24;
    let bench = bench();
    let whole = fs::read(bench.path("libeos.so")).unwrap();
    for round in 0..ROUNDS {
        let mut damaged = whole.clone();
        // Every 8-byte field is hit in one of the rounds, a few at a time.
        damaged.chunks_mut(8).skip(8 + round).step_by(ROUNDS).for_each(|field| field.fill(0xff));
        fs::write(bench.path("libeos.so"), damaged).unwrap();
        assert_eq!(bench.check("program").0["kind"], "report");
    }
}

#[test]
fn findings_past_the_limit_are_marked_as_cut() {
    let names: Vec<_> = (0..1100).map(|number| format!("f{number}")).collect();
    let source =
        format!("extern char {0}; void *all[] = {{ &{1} }};", names.join(", "), names.join(", &"));
    let bench = Bench::with(&[("many.c", &source)]);
    let checked = bench.library("many.so", "many.c").check("many.so");
    assert!(checked.says("title").contains("and 999 more"));
    assert!(checked.warns("findings-truncated"));
}

#[test]
fn run_path_past_the_limit_is_refused() {
    let bench = bench();
    for (count, limit) in [(5000, "over 4096 folders"), (30_000, "run path is over 256 KiB")] {
        let folders: Vec<_> = (0..count).map(|number| format!("/opt/lib/{number}")).collect();
        fs::write(bench.path("options"), format!("-rpath {}", folders.join(":"))).unwrap();
        bench.cc("program", "main.c libeos.so -Wl,@options");
        let outcome = run(bench.folder(), &["check", "program"]);
        assert_eq!(outcome.code, Some(2));
        assert!(outcome.stderr.contains(limit), "{}", outcome.stderr);
    }
}

#[test]
fn libraries_past_the_limit_are_refused() {
    let names: Vec<_> = (0..2100).map(|number| format!("./lib{number}.so")).collect();
    let outcome = run(bench().folder(), &["check", "program", "--preload", &names.join(":")]);
    assert_eq!(outcome.code, Some(2));
    assert!(outcome.stderr.contains("over 2048 libraries"), "{}", outcome.stderr);
}

#[test]
fn library_with_versions_past_the_limit_loads_with_a_warning() {
    let bench = bench();
    let versions: Vec<_> = (0..4200).map(|number| format!("V{number} {{ }};")).collect();
    fs::write(bench.path("versions.map"), versions.join("\n")).unwrap();
    let checked =
        bench.library("libeos.so", "eos.c -Wl,--version-script=versions.map").check("program");
    assert!(checked.rules().is_empty() && checked.warns("symbols-unread"));
}
