//! Any bytes as a site's rule file.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hpcdiag_fuzz::rule_files(bytes));
