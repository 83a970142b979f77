//! Schedulers' records of how a job ended, which are often all that a kill leaves behind.

pub mod cobalt;
pub mod grid_engine;
pub mod htcondor;
pub mod lsf;
pub mod pbs;
mod qstat;
mod record;
pub mod slurm;
