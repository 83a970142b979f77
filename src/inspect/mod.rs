//! Turns a stopped process into evidence: its modules, its stacks, and the facts that need its memory.

mod abort;
mod caught;
mod examine;
mod exception;
mod fault;
mod frame_pointer;
mod frames;
mod gaps;
mod identity;
mod instruction;
mod link_map;
mod locks;
mod mapped_modules;
mod module;
mod motion;
pub mod python;
mod shown;
mod space;
mod tail_calls;
mod variables;

pub use examine::{examine, sample};
pub use identity::identify;
pub use motion::Motion;
pub use shown::Shown;
