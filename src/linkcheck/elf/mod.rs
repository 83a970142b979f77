//! What the loader reads of one ELF file.

mod code;
mod file;
mod object;
mod symbols;
mod target;
mod versions;

pub use code::Code;
pub use file::ElfFile;
pub use object::Object;
pub use symbols::{Binding, Symbol, Symbols};
pub use target::Target;
pub use versions::Version;
