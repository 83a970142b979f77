//! Any bytes as a core.
#![no_main]

use hpcdiag::fuzzing::Program;
use hpcdiag_fuzz::scratch;

libfuzzer_sys::fuzz_target!(
    |bytes: &[u8]| Program::at(None).diagnose(&scratch("core", bytes), bytes)
);
