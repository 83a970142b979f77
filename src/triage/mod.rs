//! Turns the reports of many jobs into a few bugs, and tells the new ones from a baseline's.

mod baseline;
mod buckets;
mod calls;
mod clues;
mod first_recipe;
mod hosts;
mod ingredients;
mod likeness;
mod message;
mod outcome;
mod titles;
mod unread;

pub use baseline::Baseline;
pub use buckets::sort;
pub use outcome::{Bucket, Job, Shard, SickHost, Skip, Skipped, State, Triage, Unread};
