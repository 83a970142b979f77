//! Each format, read from a small example of what its tool prints.
