//! Maps a binary into memory for the rest of the run, so that only the pages in use are ever read.
//!
//! Touching a page of a mapped file that has since shrunk raises SIGBUS. The handler here puts
//! zeros in that page's place, which the parsers then meet as they would any other damage.
#![allow(unsafe_code, reason = "mmap and signal handlers have no safe interface")]

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use nix::sys::signal::{self, SaFlags, SigAction, SigHandler, SigSet, Signal};

/// A quarter of the mappings that Linux allows a process by default.
const MOST_FILES: usize = 16 << 10;

struct Slot {
    start: AtomicUsize,
    length: AtomicUsize,
    shrank: AtomicBool,
}

/// A plain array, because the handler may take no lock.
static SLOTS: [Slot; MOST_FILES] = [const {
    Slot { start: AtomicUsize::new(0), length: AtomicUsize::new(0), shrank: AtomicBool::new(false) }
}; MOST_FILES];
static SLOTS_USED: AtomicUsize = AtomicUsize::new(0);
static PAGE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// A file that is opened again gets the same map.
pub fn map(file: &File) -> io::Result<&'static [u8]> {
    static MAPS: Mutex<BTreeMap<[u64; 3], &[u8]>> = Mutex::new(BTreeMap::new());
    let key = file.metadata().map(|it| [it.dev(), it.ino(), it.len()])?;
    let mut maps = MAPS.lock().unwrap_or_else(PoisonError::into_inner);
    let bytes = maps.get(&key).map_or_else(|| map_anew(file), |bytes| Ok(*bytes))?;
    maps.insert(key, bytes);
    Ok(bytes)
}

fn map_anew(file: &File) -> io::Result<&'static [u8]> {
    static GUARD: OnceLock<nix::Result<()>> = OnceLock::new();
    (*GUARD.get_or_init(install_handler))?;
    // SAFETY: the map is never written or unmapped. Another process may change the file under it,
    // but every reader of these bytes checks its bounds and trusts no value.
    let map = unsafe { memmap2::Mmap::map(file) }?;
    let slot = SLOTS.get(SLOTS_USED.fetch_add(1, Ordering::SeqCst));
    let slot = slot.ok_or_else(|| io::Error::other(format!("{MOST_FILES} binaries are open")))?;
    let bytes: &[u8] = Box::leak(Box::new(map));
    slot.start.store(bytes.as_ptr().addr(), Ordering::SeqCst);
    slot.length.store(bytes.len(), Ordering::SeqCst);
    Ok(bytes)
}

/// Whether some of `bytes`, which [`map`] returned, were lost.
pub fn shrank(bytes: &[u8]) -> bool {
    slot_of(bytes.as_ptr().addr()).is_some_and(|slot| slot.shrank.load(Ordering::SeqCst))
}

fn slot_of(address: usize) -> Option<&'static Slot> {
    SLOTS.iter().take(SLOTS_USED.load(Ordering::SeqCst)).find(|slot| {
        let length = slot.length.load(Ordering::SeqCst);
        address.wrapping_sub(slot.start.load(Ordering::SeqCst)) < length
    })
}

fn install_handler() -> nix::Result<()> {
    let page = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE)?;
    PAGE_BYTES.store(page.ok_or(nix::Error::EINVAL)? as usize, Ordering::SeqCst);
    let handler = SigHandler::SigAction(replace_page);
    let action = SigAction::new(handler, SaFlags::SA_ONSTACK, SigSet::empty());
    // SAFETY: the handler uses only atomics and plain system calls.
    unsafe { signal::sigaction(Signal::SIGBUS, &action) }.map(drop)
}

extern "C" fn replace_page(number: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`, and the page that is replaced lies in one of
    // our own read-only maps.
    unsafe {
        let address = (*info).si_addr();
        if let Some(slot) = slot_of(address.addr()).filter(|_| (*info).si_code > 0) {
            slot.shrank.store(true, Ordering::SeqCst);
            let size = PAGE_BYTES.load(Ordering::SeqCst);
            let page = address.map_addr(|address| address & !(size - 1));
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
            if libc::mmap(page, size, libc::PROT_READ, flags, -1, 0) != libc::MAP_FAILED {
                return;
            }
        }
        libc::signal(number, libc::SIG_DFL);
        libc::raise(number);
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    #[test]
    fn a_file_that_shrinks_reads_as_zeros_and_says_so() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&[7; 1 << 18]).unwrap();
        let bytes = super::map(&file).unwrap();
        assert!(!super::shrank(bytes));
        file.set_len(0).unwrap();
        assert_eq!(std::hint::black_box(bytes)[1 << 17], 0);
        assert!(super::shrank(bytes));
    }
}
