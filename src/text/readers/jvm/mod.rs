//! What a Java virtual machine prints: its crash report, thread dumps and exceptions.

pub mod exception;
mod frame;
pub mod hs_err;
pub mod jstack;
mod memory_map;
