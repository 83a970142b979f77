//! Runs the built program as its users do.

mod check;
mod core_builder;
mod cores;
mod damage;
mod generate;
mod readers;
mod run;
mod running;
mod snapshot;
mod watch;
