//! Takes one core through the stages: read, unwind, inspect and symbolise.

use anyhow::{Context, Result};

use crate::corefile::Core;
use crate::evidence::Evidence;
use crate::input::Input;
use crate::inspect;
use crate::symbols::Library;

/// `arguments` asks for the crashed thread's arguments.
pub fn read(input: &Input, library: &Library, arguments: bool) -> Result<Evidence> {
    let core = Core::open(input).with_context(|| format!("cannot read the core {}", input.name))?;
    let mut evidence = inspect::examine(&core.target(), library, arguments);
    evidence.warnings.splice(..0, core.warnings());
    Ok(evidence)
}
