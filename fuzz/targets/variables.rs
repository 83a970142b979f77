//! A real core whose program is damaged only where variables are read from: its debug information
//! and its code.
#![no_main]

use std::ops::Range;
use std::sync::LazyLock;

use hpcdiag::fuzzing::{diagnose_core, variable_sections};
use hpcdiag_fuzz::{sample, scratch};

struct Sample {
    core: Vec<u8>,
    program: Vec<u8>,
    sections: Vec<Range<usize>>,
}

static SAMPLES: LazyLock<[Sample; 2]> = LazyLock::new(|| {
    let pairs = [
        ["power-callback/core.388.gz", "power-callback/krylov"],
        ["sparc-bus-error/core.412.gz", "sparc-bus-error/readtrack"],
    ];
    pairs.map(|pair| {
        let [core, program] = pair.map(sample);
        Sample { sections: variable_sections(&program), core, program }
    })
});

/// The first byte picks a sample. Each four after it give a section, a place in it and a new byte.
fn damage(bytes: &[u8]) {
    let Some((choice, changes)) = bytes.split_first() else { return };
    let sample = &SAMPLES[usize::from(*choice) % SAMPLES.len()];
    let mut program = sample.program.clone();
    for [section, high, low, value] in changes.as_chunks::<4>().0 {
        let section = &sample.sections[usize::from(*section) % sample.sections.len()];
        program[section.start + usize::from(u16::from_be_bytes([*high, *low])) % section.len()] =
            *value;
    }
    diagnose_core(scratch("core", &sample.core), Some(scratch("program", &program)));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| damage(bytes));
