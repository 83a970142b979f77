//! Function names: demangled, reduced to what identifies them, and shortened for people.

mod demangle;
mod simplify;

pub use demangle::{demangle, demangled};
pub use simplify::{bare, mpi_call, without_parameters, without_templates};
