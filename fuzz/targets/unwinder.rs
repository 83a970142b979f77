//! A real core, damaged in places, with its sound program.
#![no_main]

use std::sync::LazyLock;

use hpcdiag::fuzzing::Program;
use hpcdiag_fuzz::Sample;

static SAMPLES: LazyLock<[(Sample, Program); 4]> = LazyLock::new(|| {
    let pairs = [
        ["core.1803", "osscollect"],
        ["sparc-bus-error/core.412.gz", "sparc-bus-error/readtrack"],
        ["malloc-recursion/core.gz", "malloc-recursion/forecast"],
        ["power-callback/core.388.gz", "power-callback/krylov"],
    ];
    pairs.map(|[core, program]| (Sample::copy(core), Program::at(Some(Sample::copy(program).path))))
});

/// The first byte picks a sample. Each seven after it give a word of the core and its new bytes.
fn damage(bytes: &[u8]) {
    let Some((choice, changes)) = bytes.split_first() else { return };
    let (core, program) = &SAMPLES[usize::from(*choice) % SAMPLES.len()];
    let changes = changes.as_chunks::<7>().0.iter();
    let changes = changes.map(|[a, b, c, new @ ..]| (core.word([*a, *b, *c]), &new[..]));
    core.damaged(&Vec::from_iter(changes), || program.diagnose(&core.path, bytes));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| damage(bytes));
