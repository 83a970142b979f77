//! Registers, memory and mapped modules of a dead process.
