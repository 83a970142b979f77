//! Finds the jobs in folders, archives and saved results, and has each one diagnosed.

mod archive;
mod attach;
mod gather;
mod naming;
mod read;
pub mod saved;
mod scratch;
pub mod shard;
mod skip;
mod walk;

pub use gather::{Batch, gather};
pub use naming::JobPer;
