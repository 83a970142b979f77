//! A real crash with damage to its registers and its memory.
#![no_main]

use std::sync::LazyLock;

use hpcdiag::fuzzing::Crash;
use hpcdiag_fuzz::{CRASHES, Sample};

static SAMPLES: LazyLock<[Crash; 3]> = LazyLock::new(|| {
    CRASHES.map(|[core, program]| Crash::open(&Sample::copy(core).path, Sample::copy(program).path))
});

// The first byte picks a sample.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some((choice, changes)) = bytes.split_first() {
        SAMPLES[usize::from(*choice) % SAMPLES.len()].with_changes(changes);
    }
});
