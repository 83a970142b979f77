//! Runs the stages in order, from opened inputs to a report.

mod analyser;
mod assemble;
mod core;
mod crowd;
pub mod examples;
mod good;
pub mod live;
pub mod programs;
pub mod saved;
mod wanted;
pub mod watched;

pub use analyser::Analyser;
pub use good::GoodRuns;
