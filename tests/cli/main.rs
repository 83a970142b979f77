//! Runs the built program as its users do.

mod check;
mod core_builder;
mod cores;
mod damage;
mod first_failure;
mod founding;
mod generate;
mod merging;
mod formats;
mod generate;
mod night;
mod readers;
mod rules;
mod run;
mod running;
mod samples;
mod snapshot;
mod usage;
mod triage;
mod watch;
