//! What all results have in common: each can be written in several formats.

use std::io::Write;

use anyhow::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// The merged call tree, for Graphviz
    Dot,
}

impl Format {
    pub fn of_extension(extension: &str) -> Option<Format> {
        match extension {
            "txt" => Some(Format::Text),
            "json" => Some(Format::Json),
            "dot" | "gv" => Some(Format::Dot),
            _ => None,
        }
    }
}

/// How text for people is laid out.
#[derive(Clone, Copy, Debug)]
pub struct Look {
    pub width: usize,
    pub colour: bool,
    /// Fold, group and hide nothing.
    pub all: bool,
}

pub trait Document {
    fn write(&self, format: Format, look: Look, out: &mut dyn Write) -> Result<()>;
}
