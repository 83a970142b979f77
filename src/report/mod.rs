//! Writes results out. One file writes one format.

pub mod catalogue;
mod document;
mod dot;
mod json;
mod printable;
mod single;
mod text;

pub use document::{Document, Format, Look};
pub use json::write as write_json;
pub use printable::printable;
