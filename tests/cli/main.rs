//! Runs the built program as its users do.

mod check;
mod generate;
mod readers;
mod run;
