//! One range of an address space, as a line of `/proc/PID/maps` describes it.

use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    /// `gcore` leaves out unchanged file mappings, and their permissions with them.
    pub access: Option<Access>,
    pub file: Option<MappedFile>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    pub read: bool,
    pub write: bool,
    pub execute: bool,
}

#[derive(Clone, Debug, Default)]
pub struct MappedFile {
    /// As the kernel prints it, so perhaps with ` (deleted)` at its end.
    pub path: Arc<str>,
    /// In bytes.
    pub offset: u64,
    /// Another way to the same file, such as `/proc/PID/exe`. It is tried first.
    pub stored_at: Option<PathBuf>,
}

impl Mapping {
    /// The one of `mappings`, which are in order of address, that holds `address`.
    pub fn find(mappings: &[Mapping], address: u64) -> Option<&Mapping> {
        let after = mappings.partition_point(|mapping| mapping.start <= address);
        mappings.get(after.checked_sub(1)?).filter(|mapping| address < mapping.end)
    }
}
