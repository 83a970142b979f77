//! What listings show of each module's symbols.

use std::collections::{BTreeMap, BTreeSet};

use crate::evidence::Citation;

#[derive(Default)]
pub struct Definition {
    pub is_data: bool,
    pub is_local: bool,
    pub is_protected: bool,
    pub size: Option<u64>,
    pub citation: Citation,
}

#[derive(Default)]
pub struct Table {
    /// Strong definitions of functions and writable variables.
    pub defined: BTreeMap<String, Definition>,
    /// The line that shows `-Bsymbolic`.
    pub symbolic: Option<Citation>,
    /// Symbols with a copy relocation.
    pub copied: BTreeSet<String>,
    /// Symbols that the module reaches through any other dynamic relocation.
    pub relocated: BTreeSet<String>,
    /// Symbols that the loader bound to another module: that module, and the line that says so.
    pub bound: BTreeMap<String, (String, Citation)>,
}

#[derive(Default)]
pub struct Tables {
    /// By file name.
    pub modules: BTreeMap<String, Table>,
    /// Variables that a debugger printed as zero.
    pub read_as_zero: BTreeMap<String, Citation>,
}
