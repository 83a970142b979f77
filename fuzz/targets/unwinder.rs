//! A real core and its program, damaged in places.
#![no_main]

use std::sync::LazyLock;

use hpcdiag::fuzzing::diagnose_core;
use hpcdiag_fuzz::{sample, scratch};

const BLOCK: usize = 256;

static SAMPLES: LazyLock<[[Sample; 2]; 3]> = LazyLock::new(|| {
    let pairs = [
        ["core.1803", "osscollect"],
        ["sparc-bus-error/core.412.gz", "sparc-bus-error/readtrack"],
        ["malloc-recursion/core.gz", "malloc-recursion/forecast"],
    ];
    pairs.map(|pair| pair.map(Sample::read))
});

/// A file, and where its blocks that are not all zeroes start.
struct Sample {
    bytes: Vec<u8>,
    blocks: Vec<usize>,
}

impl Sample {
    fn read(name: &str) -> Self {
        let bytes = sample(name);
        let is_used = |at: &usize| bytes[*at..*at + BLOCK].iter().any(|byte| *byte != 0);
        let blocks = (0..bytes.len() - BLOCK).step_by(BLOCK).filter(is_used).collect();
        Sample { bytes, blocks }
    }
}

/// The first byte picks a sample. Each eight after it damage four bytes of the core or the program.
fn damage(bytes: &[u8]) {
    let Some((choice, changes)) = bytes.split_first() else { return };
    let samples = &SAMPLES[usize::from(*choice) % SAMPLES.len()];
    let mut files = samples.each_ref().map(|sample| sample.bytes.clone());
    for [which, high, low, within, value @ ..] in changes.as_chunks::<8>().0 {
        let which = usize::from(which % 2);
        let blocks = &samples[which].blocks;
        let block = blocks[usize::from(u16::from_be_bytes([*high, *low])) % blocks.len()];
        files[which][block + usize::from(*within & !3)..][..4].copy_from_slice(value);
    }
    diagnose_core(scratch("core", &files[0]), Some(scratch("program", &files[1])));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| damage(bytes));
