//! Lines, inlined calls and arguments from DWARF.

mod arguments;
mod debug_info;
mod lines;
mod ranges;
mod resolver;
mod scopes;
mod sections;
mod split;
mod values;

pub use arguments::FrameState;
pub use debug_info::DebugInfo;
