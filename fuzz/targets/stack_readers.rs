//! Any text as a log, through the readers and on to a verdict.
#![no_main]

use hpcdiag::fuzzing::diagnose_log;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| diagnose_log(&String::from_utf8_lossy(bytes)));
