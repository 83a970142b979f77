//! A real core whose program is damaged: its code, unwind tables, symbols and debug information.
#![no_main]

use std::ops::Range;
use std::sync::LazyLock;

use hpcdiag::fuzzing::{Crash, parts_of};
use hpcdiag_fuzz::{CRASHES, Sample};

struct Subject {
    crash: Crash,
    program: Sample,
    parts: Vec<Range<usize>>,
}

static SUBJECTS: LazyLock<[Subject; 3]> = LazyLock::new(|| {
    CRASHES.map(|pair| {
        let [core, program] = pair.map(Sample::copy);
        let crash = Crash::open(&core.path, program.path.clone());
        Subject { parts: parts_of(&program.bytes), crash, program }
    })
});

/// The first byte picks a sample. Each four after it give a part, a place in it and a new byte.
fn damage(bytes: &[u8]) {
    let Some((choice, changes)) = bytes.split_first() else { return };
    let Subject { crash, program, parts } = &SUBJECTS[usize::from(*choice) % SUBJECTS.len()];
    let changes = changes.as_chunks::<4>().0.iter().map(|[part, high, low, new @ ..]| {
        let part = &parts[usize::from(*part) % parts.len()];
        (part.start + usize::from(u16::from_be_bytes([*high, *low])) % part.len(), &new[..])
    });
    program.damaged(&Vec::from_iter(changes), || crash.with_changed_program(bytes));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| damage(bytes));
