//! Any bytes as a log.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hpcdiag::fuzzing::clean_log(bytes));
