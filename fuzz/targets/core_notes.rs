//! Any bytes as a core.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hpcdiag_fuzz::core_notes(bytes));
