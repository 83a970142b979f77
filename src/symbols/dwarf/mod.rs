//! Lines, inlined calls and variables from DWARF.

mod contents;
mod debug_info;
mod entry;
mod lines;
mod location;
mod ranges;
mod resolver;
mod scopes;
mod sections;
mod split;
mod starts;
mod types;

pub use contents::CallSite;
pub use debug_info::DebugInfo;
pub use entry::Entry;
pub use location::{FrameState, Held, Home, Passed};
pub use types::{Dimension, Kind, Storage, Type};
