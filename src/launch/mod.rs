//! Starts other programs: a watched command, a scheduler's queries, and hpcdiag itself on a job's nodes.

mod alarms;
mod cores;
mod nodes;
mod notation;
mod pbs;
mod record;
mod relay;
mod route;
mod scheduler;
mod signals;
mod slurm;
mod spawn;
mod tool;
mod transcript;
mod watched;
pub mod wire;

pub use alarms::{Alarm, Alarms};
pub use cores::{CoreFolders, CorePlaces};
pub use notation::JobId;
pub use record::{JobRecord, Stage};
pub use route::{LaunchCommand, Route};
pub use scheduler::{own_nodes, record_of};
pub use tool::on_path;
pub use watched::Watched;
