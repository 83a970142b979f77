//! Any damage to the memory of a Python process.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hpcdiag::fuzzing::read_python_heap(bytes));
