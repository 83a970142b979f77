//! The program to check, and the surroundings that it would start in.

use std::path::PathBuf;

#[derive(Default)]
pub struct Request {
    pub program: PathBuf,
    /// Paths on this machine, or bare names to search for.
    pub preloads: Vec<String>,
    /// Libraries that the program opens with `dlopen`, named like `preloads`.
    pub plugins: Vec<String>,
    /// Folders on this machine, searched as if they led `LD_LIBRARY_PATH`.
    pub lib_paths: Vec<PathBuf>,
    pub sysroot: Option<PathBuf>,
    pub ld_library_path: String,
    pub ld_preload: String,
}
