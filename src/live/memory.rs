//! The memory of a running process: what was copied while it stood still, and the rest as it is now.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::procfs::Task;
use crate::target::Memory;

pub struct LiveMemory {
    /// It stays tied to this address space, whatever later takes the process's id.
    file: File,
    /// By address.
    copies: BTreeMap<u64, Vec<u8>>,
}

impl LiveMemory {
    pub fn open(task: Task) -> io::Result<Self> {
        Ok(LiveMemory { file: File::open(task.path("mem"))?, copies: BTreeMap::new() })
    }

    /// From now on, these bytes read as they are at this moment.
    pub fn freeze(&mut self, address: u64, length: usize) {
        if self.copied(address).len() < length {
            let bytes = self.bytes(address, length);
            self.copies.insert(address, bytes);
        }
    }

    fn copied(&self, address: u64) -> &[u8] {
        let before = self.copies.range(..=address).next_back();
        before
            .and_then(|(start, bytes)| bytes.get((address - start) as usize..))
            .unwrap_or_default()
    }
}

impl Memory for LiveMemory {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let copied = self.copied(address);
        let count = copied.len().min(buffer.len());
        let (front, rest) = buffer.split_at_mut(count);
        front.copy_from_slice(&copied[..count]);
        if rest.is_empty() {
            return count;
        }
        count + self.file.read_at(rest, address.wrapping_add(count as u64)).unwrap_or(0)
    }
}

impl Memory for Option<LiveMemory> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        self.as_ref().map_or(0, |memory| memory.read(address, buffer))
    }
}
