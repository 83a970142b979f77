//! One frame of a stack.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use thin_vec::ThinVec;

use super::address::Address;
use super::omission::is_default;
use super::signal::Signal;
use crate::words::file_name;

/// One bit for each class of frames.
pub type ClassSet = u128;

/// Names are shared, because a thousand ranks repeat the same few.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, remote = "Self")]
pub struct Frame {
    /// Exact in the innermost and in an interrupted frame; otherwise where the caller resumes.
    pub pc: Option<Address>,
    pub module: Option<Arc<str>>,
    /// `pc` less the module's base.
    pub offset: Option<Address>,
    /// Demangled and qualified, without parameters.
    pub function: Option<Arc<str>>,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    pub inlined: bool,
    pub found_by: FoundBy,
    #[serde(skip_serializing_if = "is_default")]
    pub language: Language,
    /// Rebuilt from call-site data: the function had already jumped away.
    #[serde(skip_serializing_if = "is_default")]
    pub tail_call: bool,
    /// A signal stopped this frame, and the frames before it are the handler's. Of frames that
    /// share a `pc`, the innermost carries the mark.
    #[serde(skip_serializing_if = "is_default")]
    pub interrupted: bool,
    /// That signal, where it is known.
    #[serde(skip_serializing_if = "is_default")]
    pub signal: Option<Box<Signal>>,
    /// Its variables differ from those in the sample before.
    #[serde(skip_serializing_if = "is_default")]
    pub changed: bool,
    /// Where a log shows this frame.
    #[serde(skip_serializing_if = "is_default")]
    pub log_line: Option<u64>,
    /// Given only on request (`--args`), since arguments can be secrets.
    #[serde(skip_serializing_if = "is_default")]
    pub arguments: ThinVec<Variable>,
    /// Likewise (`--locals`), innermost block first.
    #[serde(skip_serializing_if = "is_default")]
    pub locals: ThinVec<Variable>,

    // The rest are conclusions. Each diagnosis works them out anew, whatever a saved report says.
    /// The frame is in a library that stands in for another's functions, as `LD_PRELOAD` allows.
    #[serde(skip_serializing_if = "is_default")]
    pub interposer: bool,
    /// The frame is the program's own, and not a runtime's, a handler's or a guess.
    #[serde(skip_serializing_if = "is_default")]
    pub own: bool,
    /// It is the program's first function, so the frames after it only started the program.
    #[serde(skip_serializing_if = "is_default")]
    pub main: bool,
    /// The classes that the rules in force put it in.
    #[serde(skip)]
    pub classes: ClassSet,
}

impl Frame {
    pub fn is_guess(&self) -> bool {
        self.found_by == FoundBy::Scan
    }

    /// The module's file name without its directory.
    pub fn module_name(&self) -> Option<&str> {
        self.module.as_deref().map(file_name)
    }

    /// The best name at hand: the function, else `module+offset`, else the address.
    pub fn label(&self) -> String {
        match (&self.function, self.module_name(), self.offset, self.pc) {
            (Some(function), ..) => function.to_string(),
            (None, Some(module), Some(offset), _) => format!("{module}+{offset}"),
            (None, Some(module), None, _) => format!("?? in {module}"),
            (None, None, _, Some(pc)) => pc.to_string(),
            (None, None, _, None) => "??".into(),
        }
    }

    /// `file.c:12`, without the directory.
    pub fn place(&self) -> Option<String> {
        let file = file_name(self.file.as_deref()?);
        Some(self.line.map_or_else(|| file.into(), |line| format!("{file}:{line}")))
    }
}

impl Serialize for Frame {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Frame::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Frame {
    /// Release 0.1.0 stored no language, and took it from the file's name. It knew `main` by name.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let frame = Frame::deserialize(deserializer)?;
        let language = match (frame.language, frame.file.as_deref()) {
            (Language::Native, Some(file)) if file.ends_with(".py") => Language::Python,
            (Language::Native, Some(file)) if file.ends_with(".java") => Language::Java,
            (stored, _) => stored,
        };
        let main = frame.main || frame.function.as_deref() == Some("main");
        Ok(Frame { language, main, ..frame })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Language {
    /// Machine code, whatever it was compiled from.
    #[default]
    Native,
    Python,
    /// Any language of the JVM.
    Java,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FoundBy {
    Registers,
    Cfi,
    SignalFrame,
    FrameChain,
    LinkRegister,
    /// A guess, from a word on the stack that looks like a return address.
    Scan,
    /// From the records that an interpreter keeps of its own calls.
    Interpreter,
    #[default]
    Text,
}

/// An argument or a local, with its value as the source's language would write it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    /// `None` where the compiler kept no copy.
    pub value: Option<String>,
}

impl Variable {
    pub const LOST: &str = "<optimised away>";

    pub fn shown(&self) -> &str {
        self.value.as_deref().unwrap_or(Variable::LOST)
    }
}
