//! Any text as a log, through the readers and on to a verdict.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hpcdiag_fuzz::stack_readers(bytes));
