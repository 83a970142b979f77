//! Runs the built program as its users do.

mod run;
