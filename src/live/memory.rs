//! The memory of a running process: what was copied while it stood still, and the rest as it is now.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::procfs::Task;
use crate::target::Memory;

pub struct LiveMemory {
    /// It stays tied to this address space, whatever later takes the process's id.
    file: File,
    /// By address. No two overlap.
    copies: BTreeMap<u64, Vec<u8>>,
}

impl LiveMemory {
    pub fn open(task: Task) -> io::Result<Self> {
        Ok(LiveMemory { file: File::open(task.path("mem"))?, copies: BTreeMap::new() })
    }

    /// From now on, these bytes read as they are at this moment, or as an earlier copy has them.
    pub fn freeze(&mut self, mut address: u64, length: usize) {
        let end = address.saturating_add(length as u64);
        while address < end {
            if self.copied(address).is_empty() {
                let bytes = self.bytes(address, self.gap(address).min((end - address) as usize));
                if bytes.is_empty() {
                    return;
                }
                self.copies.insert(address, bytes);
            }
            address += self.copied(address).len() as u64;
        }
    }

    /// Drops the copies that start in `range`.
    pub fn thaw(&mut self, range: Range<u64>) {
        self.copies.retain(|start, _| !range.contains(start));
    }

    /// The rest of the copy that holds `address`.
    fn copied(&self, address: u64) -> &[u8] {
        let before = self.copies.range(..=address).next_back();
        before
            .and_then(|(start, bytes)| bytes.get((address - start) as usize..))
            .unwrap_or_default()
    }

    /// How many bytes lie between `address` and the next copy.
    fn gap(&self, address: u64) -> usize {
        let next = self.copies.range(address..).next();
        next.map_or(usize::MAX, |(start, _)| (start - address) as usize)
    }
}

impl Memory for LiveMemory {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let mut done = 0;
        while done < buffer.len() {
            let (at, mut rest) = (address.wrapping_add(done as u64), &mut buffer[done..]);
            let read = match self.copied(at) {
                [] => {
                    let length = rest.len().min(self.gap(at));
                    self.file.read_at(&mut rest[..length], at)
                }
                copied => rest.write(copied),
            };
            let Ok(count @ 1..) = read else { break };
            done += count;
        }
        done
    }
}

impl Memory for Option<LiveMemory> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        self.as_ref().map_or(0, |memory| memory.read(address, buffer))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU8, Ordering};

    use super::*;

    #[test]
    fn a_read_across_copies_takes_each_byte_from_its_first_copy() {
        let cells = [const { AtomicU8::new(0) }; 8];
        let set = |value| cells.iter().for_each(|cell| cell.store(value, Ordering::SeqCst));
        let start = cells.as_ptr().expose_provenance() as u64;
        let mut memory = LiveMemory::open(Task(std::process::id())).unwrap();
        set(1);
        memory.freeze(start + 3, 2);
        set(2);
        memory.freeze(start + 1, 6);
        set(3);
        assert_eq!(memory.bytes(start, 8), [3, 2, 2, 1, 1, 2, 2, 3]);
    }
}
