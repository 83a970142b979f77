//! What the loader reads of one ELF file.

pub mod abi;
mod code;
mod object;
mod symbols;
pub mod tables;
mod versions;

pub use code::Code;
pub use object::Object;
pub use symbols::{Binding, Symbol, Symbols};
pub use versions::Version;
