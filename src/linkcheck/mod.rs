//! Resolves libraries and symbols as the loader would, without running anything.
//!
//! `dynamic` reads one file, `load` finds all those of a process, and `findings` states what is wrong
//! with them as facts, which `rules/linking.toml` explains.

mod dynamic;
mod findings;
mod load;

use anyhow::Result;

use crate::evidence::Evidence;
use crate::rules::Classes;

pub use load::Request;

pub fn check(request: &Request, classes: &Classes) -> Result<Evidence> {
    Ok(findings::gather(&load::load(request)?, classes))
}
