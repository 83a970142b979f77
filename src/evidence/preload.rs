//! Which libraries a process was told to load before all others.

use super::process::Process;
use crate::words::file_name;

impl Process {
    pub const PRELOAD_VARIABLES: &[&str] = &["LD_PRELOAD", "LD_PRELOAD_64"];

    /// The libraries that its environment names.
    pub fn preloads(&self) -> impl Iterator<Item = &str> {
        let lists = Self::PRELOAD_VARIABLES.iter().filter_map(|name| self.environment.get(*name));
        lists.flat_map(|list| list.split([':', ' '])).filter(|given| !file_name(given).is_empty())
    }
}

/// Whether the name `given` leads to the module at `path`, whose links may have been resolved:
/// `libx.so` to `libx.so.1.2` or to `libx-1.2.so`.
pub fn is_library(given: &str, path: &str) -> bool {
    let (given, own) = (file_name(given), file_name(path));
    let stem = given.split_once(".so").map_or(given, |(stem, _)| stem);
    let is_version =
        |rest: &str| matches!(rest.as_bytes(), [b'.', b's', b'o', ..] | [b'-', b'0'..=b'9', ..]);
    own == given || own.strip_prefix(stem).is_some_and(is_version)
}

#[cfg(test)]
mod tests {
    use super::is_library;

    #[test]
    fn a_name_leads_to_its_versions_and_to_no_longer_name() {
        assert!(is_library("/opt/libtrace.so", "/opt/1.2/libtrace.so.1.2"));
        assert!(is_library("libio.so", "/usr/lib/libio-3.so"));
        assert!(!is_library("libio.so", "/usr/lib/libiomp5.so"));
    }
}
