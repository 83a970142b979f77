//! Facts that need the memory of a process.
