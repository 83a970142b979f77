//! Finds binaries and debug files, and turns a module and offset into a name, a line and inlined frames.

mod binaries;
mod binary;
mod debug_file;
mod dwarf;
mod place;
mod printed;
mod search;
mod source;
mod stubs;
mod table;

pub use binaries::{Binaries, Found, Wanted};
pub use binary::Binary;
pub use dwarf::{Dimension, Entry, FrameState, Held, Home, Kind, Passed, Storage, Type};
pub use place::Place;
pub use search::SearchPaths;
pub use stubs::stub_target;
