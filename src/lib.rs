//! hpcdiag: says what failed first in an HPC job, why, on what evidence, and what to do.

mod batch;
mod cli;
mod corefile;
mod diagnose;
mod elf;
mod evidence;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod input;
mod inspect;
mod job;
mod launch;
mod linkcheck;
mod live;
mod names;
mod pattern;
mod redact;
mod report;
mod rules;
mod secrets;
mod symbols;
mod target;
mod text;
mod triage;
mod units;
mod unwind;
mod words;

pub use cli::run;
