//! Matches what a condition asks of a process's first signal and of its platform.

use super::condition::{AddressKind, Condition};
use super::stack::allows;
use crate::evidence::Process;

/// Linux maps nothing below this (`vm.mmap_min_addr`), so an access there is through a null pointer.
const NULL_PAGES_END: u64 = 64 << 10;

pub fn fits(when: &Condition, process: &Process) -> bool {
    let signal = process.first_signal();
    let address = match signal.and_then(|signal| signal.address) {
        Some(address) if address.0 < NULL_PAGES_END => AddressKind::Null,
        Some(_) => AddressKind::Other,
        None => AddressKind::Unknown,
    };
    allows(&when.signal, signal.map(|signal| signal.name.as_str()))
        && allows(&when.code, signal.and_then(|signal| signal.code.as_deref()))
        && (when.address.is_empty() || when.address.contains(&address))
        && (when.sender.is_empty()
            || signal
                .and_then(|signal| signal.sender)
                .is_some_and(|sender| when.sender.contains(&sender)))
        && allows(&when.cpu, process.arch.as_deref())
        && allows(&when.os, process.os.as_deref())
}
