//! Runs the built program as its users do.

mod answers;
mod check;
mod core_builder;
mod cores;
mod damage;
mod docs;
mod first_failure;
mod formats;
mod founding;
mod generate;
mod jobs;
mod launchers;
mod merging;
mod night;
mod pbs;
mod readers;
mod rules;
mod run;
mod running;
mod samples;
mod snapshot;
mod stored;
mod triage;
mod usage;
mod variables;
mod watch;
