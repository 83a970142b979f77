//! Gives a fuzzer's bytes to a stage that reads files.

use std::path::PathBuf;

/// Writes into the folder that `run.sh` makes and removes.
pub fn scratch(name: &str, bytes: &[u8]) -> PathBuf {
    let path = std::env::temp_dir().join(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

/// The bytes of a file in `samples/`, decompressed.
pub fn sample(name: &str) -> Vec<u8> {
    let path = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../samples").join(name);
    std::process::Command::new("gzip").arg("-cdf").arg(path).output().unwrap().stdout
}
