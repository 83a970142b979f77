//! Gives a fuzzer's bytes to a stage that reads files.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

/// A core and its program for each CPU that has a sample.
pub const CRASHES: [[&str; 2]; 3] = [
    ["power-callback/core.388.gz", "power-callback/krylov"],
    ["sparc-bus-error/core.412.gz", "sparc-bus-error/readtrack"],
    ["malloc-recursion/core.gz", "malloc-recursion/forecast"],
];

/// Writes into the folder that `run.sh` makes and removes.
pub fn scratch(name: &str, bytes: &[u8]) -> PathBuf {
    let path = std::env::temp_dir().join(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

/// A copy of a file in `samples/`, decompressed, which is damaged in place and mended again.
pub struct Sample {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    file: File,
}

impl Sample {
    pub fn copy(name: &str) -> Self {
        let source = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../samples").join(name);
        let unpacked = std::process::Command::new("gzip").arg("-cdf").arg(source).output();
        let bytes = unpacked.unwrap().stdout;
        let path = scratch(&name.replace('/', "-"), &bytes);
        Sample { file: File::options().write(true).open(&path).unwrap(), path, bytes }
    }

    /// Runs `work` while the file holds these bytes at these offsets.
    pub fn damaged(&self, changes: &[(usize, &[u8])], work: impl FnOnce()) {
        let write = |at: usize, bytes: &[u8]| self.file.write_all_at(bytes, at as u64).unwrap();
        changes.iter().for_each(|(at, new)| write(*at, new));
        work();
        changes.iter().for_each(|(at, new)| write(*at, &self.bytes[*at..][..new.len()]));
    }
}
