//! Stacks that a process prints of itself with `backtrace(3)` or Solaris's `printstack`.

mod frame;
pub mod glibc;
pub mod open_mpi;
pub mod ucx;
