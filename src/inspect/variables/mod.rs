//! Reads variables through debug information: to show them, to name the one behind a crash, and
//! to tell whom a rank waits for.

mod access;
mod arithmetic;
mod array;
mod culprit;
mod messages;
mod object;
mod oversize;
mod scope;
mod show;
mod trace;

pub use culprit::culprit;
pub use messages::MpiCall;
pub use scope::Scopes;
pub use show::add;
