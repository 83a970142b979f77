//! A real core and its program, damaged in places.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hpcdiag_fuzz::unwinder(bytes));
