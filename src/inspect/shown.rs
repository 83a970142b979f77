//! Which variables the user asked to see. They can hold secrets, so none is shown unasked.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shown {
    /// `--args`: the arguments of every frame of the crashed thread, or of a running process.
    pub arguments: bool,
    /// `--locals`: the arguments and locals of the program's own frames, in every thread.
    pub locals: bool,
}

impl Shown {
    #[cfg(any(test, fuzzing))]
    pub const ALL: Shown = Shown { arguments: true, locals: true };

    pub fn is_any(self) -> bool {
        self.arguments || self.locals
    }
}
