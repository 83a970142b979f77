//! Starts other programs: a watched command, and hpcdiag itself on a job's nodes.

mod alarms;
mod cores;
mod nodes;
mod notation;
mod pbs;
mod relay;
mod route;
mod scheduler;
mod signals;
mod spawn;
mod tool;
mod transcript;
mod watched;
pub mod wire;

pub use alarms::{Alarm, Alarms};
pub use cores::CoreFolders;
pub use notation::JobId;
pub use route::{LaunchCommand, Route};
pub use scheduler::own_nodes;
pub use watched::Watched;
