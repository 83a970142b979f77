//! Schedulers' records of how a job ended, which are often all that a kill leaves behind.

pub mod grid_engine;
pub mod lsf;
pub mod pbs;
mod record;
pub mod slurm;
mod units;
