//! Finds binaries and debug files, and turns a module and offset into a name, a line and inlined frames.

mod binary;
mod debug_file;
mod dwarf;
mod library;
mod place;
mod search;
mod source;
mod stubs;
mod table;
mod text;

pub use binary::Binary;
pub use dwarf::FrameState;
pub use library::{Found, Library, Wanted};
pub use place::Place;
pub use search::Search;
