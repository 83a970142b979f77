//! Finds the files of a process, in the order that ld.so(8) does.

mod image;
mod loader;
mod request;
mod search;
mod system;

pub use image::{Failure, Image, Loaded, Problem, Role};
pub use loader::load;
pub use request::Request;
