//! Reads ELF files: the one reader for symbols and for the loader's checks.

mod file;
mod inflater;
mod layout;
mod machine;
mod mapped;
mod sysroot;

pub use file::{Elf, string_at};
pub use inflater::{Inflater, most_inflated};
pub use layout::{Layout, hex, slice};
pub use machine::Machine;
pub use sysroot::Sysroot;
