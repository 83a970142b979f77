//! What all results have in common: each can be written in several formats.

use std::io::Write;

use anyhow::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// For a ticket or a CI summary
    Markdown,
    /// One page that needs no network
    Html,
    /// JUnit XML, with a test case for each job
    Junit,
    /// SARIF 2.1.0, with a result for each bug
    Sarif,
    /// Annotations for GitHub Actions
    Github,
    /// The merged call tree, for Graphviz
    Dot,
}

impl Format {
    pub fn of_extension(extension: &str) -> Option<Format> {
        match extension {
            "txt" => Some(Format::Text),
            "json" => Some(Format::Json),
            "md" => Some(Format::Markdown),
            "html" | "htm" => Some(Format::Html),
            "xml" => Some(Format::Junit),
            "sarif" => Some(Format::Sarif),
            "dot" | "gv" => Some(Format::Dot),
            _ => None,
        }
    }
}

/// How text for people is laid out.
#[derive(Clone, Copy, Debug)]
pub struct Look {
    pub width: usize,
    /// A terminal would break a longer word itself. Elsewhere a word stays whole, to be searched for.
    pub breaks_words: bool,
    pub colour: bool,
    /// Fold, group and hide nothing.
    pub all: bool,
}

impl Look {
    /// For text that is set inside another format.
    pub const EMBEDDED: Look = Look { width: 110, breaks_words: false, colour: false, all: false };

    /// The limit, unless everything is asked for.
    pub fn most(self, limit: usize) -> usize {
        if self.all { usize::MAX } else { limit }
    }
}

pub trait Document {
    fn write(&self, format: Format, look: Look, out: &mut dyn Write) -> Result<()>;

    /// A copy without secrets, and without the names of users and hosts.
    fn redacted(&self) -> Result<Box<dyn Document + '_>>;
}
