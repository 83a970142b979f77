//! However a log is damaged on its way to a support desk, the verdict stays the same.

use std::io::Write;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::run::{folder_with, project, report, root_cause};

const SAMPLES: [&str; 3] = ["samples/job.e123", "samples/hs_err.log", "samples/gdb-backtrace.txt"];

const WRITTEN: [&str; 4] = [
    "\
 0: plume: 12 ranks, 400 steps
 7: [n02:04411] *** Process received signal ***
 7: [n02:04411] Signal: Segmentation fault (11)
 0: step 1  residual 4.1e-01
 7: [n02:04411] Signal code: Address not mapped (1)
 7: [n02:04411] Failing at address: (nil)
 7: [n02:04411] [ 0] /lib/x86_64-linux-gnu/libc.so.6(+0x3c050)[0x7fdf52de5050]
 7: [n02:04411] [ 1] /projects/atmosphere/plume/build/bin/plume(mix_layers+0xe)[0x556cff832287]
 7: [n02:04411] [ 2] /projects/atmosphere/plume/build/bin/plume(main+0x91)[0x556cff8324a1]
 7: [n02:04411] *** End of error message ***
srun: error: n02: task 7: Segmentation fault (core dumped)
 0: slurmstepd: error: *** STEP 81.0 ON n01 CANCELLED AT 2024-03-01T10:07:36 DUE TO TIME LIMIT ***
",
    "\
Traceback (most recent call last):
  File \"/projects/atmosphere/plume/tools/postprocessing/average_levels.py\", line 40, in <module>
    main()
  File \"/projects/atmosphere/plume/tools/postprocessing/average_levels.py\", line 12, in level_mean
    return total / count
ZeroDivisionError: division by zero
",
    "\
loading modules
/projects/plume/bin/plume: error while loading shared libraries: libgrid.so.3: cannot open shared object file: No such file or directory
",
    "\
Note: The following floating-point exceptions are signalling: IEEE_UNDERFLOW_FLAG IEEE_DENORMAL
step 400  error 1.2e-09  0 failed steps
plume: run complete
",
];

/// Each log, and its verdict when undamaged.
static LOGS: LazyLock<Vec<(String, Value)>> = LazyLock::new(|| {
    let samples = SAMPLES.iter().map(|path| std::fs::read_to_string(project(path)).unwrap());
    let logs = samples.chain(WRITTEN.map(String::from));
    logs.map(|log| (log.clone(), verdict(log.as_bytes()))).collect()
});

fn verdict(log: &[u8]) -> Value {
    let report = report(folder_with(&[("log", log)]).path(), &["logs", "log"]);
    let root = root_cause(&report);
    json!([root["cause"], root["signal"], root["blame"]["function"], root["ranks"]])
}

#[derive(Clone, Copy, Debug)]
enum Layer {
    Quoted(&'static str),
    Html,
    Coloured,
    Stamped,
    Fenced,
    NoBreakSpaces,
    Reply,
}

#[derive(Clone, Copy, Debug)]
enum Encoding {
    Plain,
    Crlf,
    Utf16,
    QuotedPrintable,
    Gzip,
}

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

fn wrapped(text: &str, width: usize) -> String {
    let options = textwrap::Options::new(width)
        .break_words(false)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
    each_line(text, |line| textwrap::fill(&line.replace('\t', "        "), &options))
}

fn with_layer(text: String, layer: &Layer) -> String {
    match layer {
        Layer::Quoted(marks) => each_line(&text, |line| format!("{marks}{line}")),
        Layer::Html => each_line(&text, |line| format!("{}<br>", html_escape::encode_safe(line))),
        Layer::Coloured => each_line(&text, |line| format!("\x1b[1;31m{line}\x1b[0m")),
        Layer::Stamped => each_line(&text, |line| format!("2026-03-04T10:15:42.1234567Z {line}")),
        Layer::Fenced => format!("It ends like this:\n```text\n{text}```\nAny idea?\n"),
        Layer::NoBreakSpaces => text.replace("  ", "Â\u{a0} "),
        Layer::Reply => {
            format!("Kim wrote:\n{}\nThanks.\n", each_line(&text, |line| format!("> {line}")))
        }
    }
}

fn encoded(text: &str, encoding: Encoding) -> Vec<u8> {
    let crlf = text.replace('\n', "\r\n");
    match encoding {
        Encoding::Plain => text.into(),
        Encoding::Crlf => crlf.into(),
        Encoding::Utf16 => {
            format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect()
        }
        Encoding::QuotedPrintable => [
            b"Content-Transfer-Encoding: quoted-printable\r\n\r\n".to_vec(),
            quoted_printable::encode(crlf),
        ]
        .concat(),
        Encoding::Gzip => {
            let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            packer.write_all(text.as_bytes()).unwrap();
            packer.finish().unwrap()
        }
    }
}

const LAYERS: &[Layer] = &[
    Layer::Quoted("> "),
    Layer::Quoted("> > "),
    Layer::Quoted(">>> "),
    Layer::Html,
    Layer::Coloured,
    Layer::Stamped,
    Layer::Fenced,
    Layer::NoBreakSpaces,
    Layer::Reply,
];
const ENCODINGS: &[Encoding] =
    &[Encoding::Plain, Encoding::Crlf, Encoding::Utf16, Encoding::QuotedPrintable, Encoding::Gzip];

#[test]
fn the_undamaged_logs_have_the_causes_that_they_were_made_with() {
    let causes: Vec<&Value> = LOGS.iter().map(|(_, verdict)| &verdict[0]).collect();
    let expected = json!([
        "preload-hang",
        "null-dereference",
        "heap-corruption",
        "null-dereference",
        "uncaught-exception",
        "missing-library",
        null
    ]);
    assert_eq!(json!(causes), expected);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn mail_damage_never_changes_a_verdict(
        index in 0..SAMPLES.len() + WRITTEN.len(),
        width in prop::option::of(72..=80usize),
        layers in prop::collection::vec(select(LAYERS), 0..=3),
        encoding in select(ENCODINGS),
    ) {
        let (log, expected) = &LOGS[index];
        let log = width.map_or(log.clone(), |width| wrapped(log, width));
        let damaged = encoded(&layers.iter().fold(log, with_layer), encoding);
        prop_assert_eq!(&verdict(&damaged), expected);
    }
}

#[test]
fn evidence_cites_the_line_in_the_damaged_file() {
    let mail = [Layer::Html, Layer::Reply].iter().fold(wrapped(WRITTEN[2], 72), with_layer);
    let report = report(folder_with(&[("mail", &mail)]).path(), &["logs", "mail"]);
    let cited = &root_cause(&report)["evidence"][0];
    assert_eq!(cited["line"], 3);
    assert_eq!(cited["text"], WRITTEN[2].lines().nth(1).unwrap());
}

#[test]
fn a_crash_in_the_middle_of_a_large_log_has_the_verdict_that_it_has_alone() {
    let chatter: String = (0..40_000)
        .map(|step| format!("{:2}: step {step}  error 1.5e-09, 0 failed\n", step % 12))
        .collect();
    let (crash, expected) = &LOGS[SAMPLES.len()];
    assert_eq!(&verdict([chatter.as_str(), crash, &chatter].concat().as_bytes()), expected);
}

#[test]
fn a_rules_text_is_found_in_a_large_log_that_has_its_word_in_every_line() {
    let line = |number: u32| {
        let name = String::from_iter(number.to_string().bytes().map(|it| char::from(it + 55)));
        match number {
            6000 => "  signal   11 (Segmentation fault).\n".into(),
            _ => format!("weak signal from {name} {}\n", "~".repeat(200)),
        }
    };
    let folder = folder_with(&[("log", String::from_iter((1..12_000).map(line)))]);
    let report = report(folder.path(), &["logs", "log"]);
    assert!(report["logs"][0]["lines"].as_array().unwrap().iter().any(|it| it["line"] == 6000));
}

#[test]
fn a_cut_compressed_log_gives_what_is_left_of_it_and_a_warning() {
    let packed = encoded(&[WRITTEN[2], &LOGS[1].0].concat(), Encoding::Gzip);
    let folder = folder_with(&[("log.gz", &packed[..packed.len() - 20])]);
    let report = report(folder.path(), &["logs", "log.gz"]);
    assert!(
        report["diagnoses"]
            .as_array()
            .unwrap()
            .iter()
            .any(|found| found["cause"] == "missing-library")
    );
    assert_eq!(report["warnings"][0]["code"], "log-truncated");
}

#[test]
fn an_empty_log_is_a_healthy_one() {
    assert_eq!(verdict(b"")[0], Value::Null);
}
