//! What the fuzz targets run. hpcdiag exports nothing, so its stages are compiled in by path.
#![allow(dead_code, unused_imports, reason = "the command line and the reports are left out")]

#[path = "../../src/corefile/mod.rs"]
mod corefile;
#[path = "../../src/diagnose/mod.rs"]
mod diagnose;
#[path = "../../src/evidence/mod.rs"]
mod evidence;
#[path = "../../src/input/mod.rs"]
mod input;
#[path = "../../src/inspect/mod.rs"]
mod inspect;
#[path = "../../src/job/core.rs"]
mod job_core;
#[path = "../../src/names/mod.rs"]
mod names;
#[path = "../../src/rules/mod.rs"]
mod rules;
#[path = "../../src/symbols/mod.rs"]
mod symbols;
#[path = "../../src/target/mod.rs"]
mod target;
#[path = "../../src/text/mod.rs"]
mod text;
#[path = "../../src/unwind/mod.rs"]
mod unwind;
#[path = "../../src/job/wanted.rs"]
mod wanted;

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use input::Input;
use rules::RuleSet;
use symbols::{Library, Search};

static RULES: LazyLock<RuleSet> = LazyLock::new(|| rules::load(&[]).unwrap());
static READER: LazyLock<text::Reader> = LazyLock::new(|| text::Reader::new(&*RULES));

/// Writes into the folder that `run.sh` makes and removes.
fn scratch(name: &str, bytes: &[u8]) -> PathBuf {
    let path = std::env::temp_dir().join(name);
    fs::write(&path, bytes).unwrap();
    path
}

fn diagnose_core(core: &[u8], program: Option<&[u8]>) {
    let exe = program.map(|program| scratch("program", program));
    // With a sysroot, a path inside the core leads to no file of this machine.
    let library =
        Library::new(Search { exe, sysroot: Some(std::env::temp_dir()), ..Search::default() });
    let read = Input::open(&scratch("core", core))
        .and_then(|input| job_core::read(&input, &library, true));
    if let Ok(evidence) = read {
        diagnose::diagnose(evidence, &RULES);
    }
}

pub fn core_notes(bytes: &[u8]) {
    diagnose_core(bytes, None);
}

/// A file, and where its blocks that are not all zeroes start.
struct Sample {
    bytes: Vec<u8>,
    blocks: Vec<usize>,
}

const BLOCK: usize = 256;

impl Sample {
    fn read(name: &str) -> Self {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples").join(name);
        let mut bytes = Vec::new();
        Input::open(&path).unwrap().stream().unwrap().read_to_end(&mut bytes).unwrap();
        let is_used = |at: &usize| bytes[*at..*at + BLOCK].iter().any(|byte| *byte != 0);
        let blocks = (0..bytes.len() - BLOCK).step_by(BLOCK).filter(is_used).collect();
        Sample { bytes, blocks }
    }
}

/// The first byte picks a sample. Each eight after it damage four bytes of the core or the program.
pub fn unwinder(bytes: &[u8]) {
    static SAMPLES: LazyLock<Vec<[Sample; 2]>> = LazyLock::new(|| {
        let pairs = [
            ["core.1803", "osscollect"],
            ["sparc-bus-error/core.412.gz", "sparc-bus-error/readtrack"],
            ["malloc-recursion/core.gz", "malloc-recursion/forecast"],
        ];
        pairs.into_iter().map(|pair| pair.map(Sample::read)).collect()
    });
    let Some((choice, changes)) = bytes.split_first() else { return };
    let samples = &SAMPLES[usize::from(*choice) % SAMPLES.len()];
    let mut files = samples.each_ref().map(|sample| sample.bytes.clone());
    for [which, high, low, within, value @ ..] in changes.as_chunks::<8>().0 {
        let which = usize::from(which % 2);
        let blocks = &samples[which].blocks;
        let block = blocks[usize::from(u16::from_be_bytes([*high, *low])) % blocks.len()];
        files[which][block + usize::from(*within & !3)..][..4].copy_from_slice(value);
    }
    diagnose_core(&files[0], Some(&files[1]));
}

pub fn text_cleaning(bytes: &[u8]) {
    let evidence = READER.read_bytes("log", bytes);
    for log in &evidence.logs {
        assert!(log.lines.is_sorted_by_key(|line| line.number));
        assert!(log.lines.iter().all(|line| (1..=log.length).contains(&line.number)));
    }
}

pub fn stack_readers(bytes: &[u8]) {
    diagnose::diagnose(READER.read_bytes("log", String::from_utf8_lossy(bytes).as_bytes()), &RULES);
}

pub fn rule_files(bytes: &[u8]) {
    const LOG: &[u8] = include_bytes!("../../samples/gdb-backtrace.txt");
    if let Ok(rules) = rules::load(&[scratch("rules.toml", bytes)]) {
        let evidence = READER.read_bytes("log", LOG);
        for rule in rules.rules.iter().filter(|rule| !rule.origin.built_in) {
            diagnose::try_rule(evidence.clone(), &rules, rule);
        }
    }
}
