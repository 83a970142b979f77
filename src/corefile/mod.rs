//! Registers, memory and mapped files of a dead process, from an ELF core of Linux or Solaris.

mod environment;
mod linux;
mod memory;
mod notes;
mod open;
mod plan;
mod segments;
mod solaris;
mod store;
mod streamed;
#[cfg(test)]
mod tests;

pub use open::Core;
