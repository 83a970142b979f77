//! Starts other programs: a watched command, and hpcdiag itself on a job's nodes.

mod alarms;
mod cores;
mod nodes;
mod relay;
mod scheduler;
mod signals;
mod spawn;
mod tool;
mod transcript;
mod watched;
pub mod wire;

pub use alarms::{Alarm, Alarms};
pub use cores::CoreFolders;
pub use nodes::{LaunchCommand, Route};
pub use scheduler::{JobId, own_nodes};
pub use watched::Watched;
