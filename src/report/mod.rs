//! Writes results out. One file writes one format.

mod batch;
mod buckets;
pub mod catalogue;
mod document;
mod dot;
mod github;
mod html;
mod json;
mod junit;
mod location;
mod markdown;
mod printable;
mod sarif;
mod single;
mod summary;
mod terminal;

pub use document::{Document, Format, Look};
pub use json::write as write_json;
pub use printable::printable;
pub use single::Single;
