//! A real core whose program is damaged: its code, unwind tables, symbols and debug information.
#![no_main]

use std::ops::Range;
use std::sync::LazyLock;

use hpcdiag::fuzzing::{Program, parts_of};
use hpcdiag_fuzz::Sample;

struct Crash {
    core: Sample,
    program: Sample,
    parts: Vec<Range<usize>>,
}

static CRASHES: LazyLock<[Crash; 3]> = LazyLock::new(|| {
    let pairs = [
        ["power-callback/core.388.gz", "power-callback/krylov"],
        ["sparc-bus-error/core.412.gz", "sparc-bus-error/readtrack"],
        ["malloc-recursion/core.gz", "malloc-recursion/forecast"],
    ];
    pairs.map(|pair| {
        let [core, program] = pair.map(Sample::copy);
        Crash { parts: parts_of(&program.bytes), core, program }
    })
});

/// The first byte picks a sample. Each four after it give a part, a place in it and a new byte.
fn damage(bytes: &[u8]) {
    let Some((choice, changes)) = bytes.split_first() else { return };
    let Crash { core, program, parts } = &CRASHES[usize::from(*choice) % CRASHES.len()];
    let changes = changes.as_chunks::<4>().0.iter().map(|[part, high, low, new @ ..]| {
        let part = &parts[usize::from(*part) % parts.len()];
        (part.start + usize::from(u16::from_be_bytes([*high, *low])) % part.len(), &new[..])
    });
    let diagnose = || Program::at(Some(program.path.clone())).diagnose(&core.path, bytes);
    program.damaged(&Vec::from_iter(changes), diagnose);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| damage(bytes));
