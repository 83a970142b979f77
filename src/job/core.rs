//! Takes one core through the stages: read, unwind, inspect and symbolise.

use anyhow::{Result, bail};

use crate::evidence::Evidence;
use crate::input::Input;
use crate::symbols::Library;

/// `arguments` asks for the crashed thread's arguments.
pub fn read(input: &Input, _library: &Library, _arguments: bool) -> Result<Evidence> {
    bail!("{}: cores cannot be read yet", input.name)
}
