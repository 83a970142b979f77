//! Gives a fuzzer's bytes to a stage that reads files.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

const BLOCK: usize = 256;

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
    /// Where its blocks that are not all zeroes start.
    blocks: Vec<usize>,
}

impl Sample {
    pub fn copy(name: &str) -> Self {
        let source = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../samples").join(name);
        let unpacked = std::process::Command::new("gzip").arg("-cdf").arg(source).output();
        let bytes = unpacked.unwrap().stdout;
        let path = scratch(&name.replace('/', "-"), &bytes);
        let is_used = |at: &usize| bytes[*at..*at + BLOCK].iter().any(|byte| *byte != 0);
        let blocks = (0..bytes.len() - BLOCK).step_by(BLOCK).filter(is_used).collect();
        Sample { file: File::options().write(true).open(&path).unwrap(), path, bytes, blocks }
    }

    /// The offset of a word in a block that is in use.
    pub fn word(&self, [high, low, within]: [u8; 3]) -> usize {
        let block = usize::from(u16::from_be_bytes([high, low])) % self.blocks.len();
        self.blocks[block] + usize::from(within & !3)
    }

    /// Runs `work` while the file holds these bytes at these offsets.
    pub fn damaged(&self, changes: &[(usize, &[u8])], work: impl FnOnce()) {
        let write = |at: usize, bytes: &[u8]| self.file.write_all_at(bytes, at as u64).unwrap();
        changes.iter().for_each(|(at, new)| write(*at, new));
        work();
        changes.iter().for_each(|(at, new)| write(*at, &self.bytes[*at..][..new.len()]));
    }
}
