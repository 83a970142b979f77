//! Matches what a condition asks of a process's first signal and of its platform.

use super::condition::{AddressKind, Condition};
use super::stack::allows;
use crate::evidence::{Process, SignalName};

pub fn fits(when: &Condition, process: &Process) -> bool {
    let signal = process.first_signal();
    let address = match signal.and_then(|signal| signal.address) {
        Some(address) if address.is_near_null() => AddressKind::Null,
        Some(_) => AddressKind::Other,
        None => AddressKind::Unknown,
    };
    let presumed = process.is_signal_unknown().then_some(SignalName::Segv);
    let name = signal.map(|signal| &signal.name).or(presumed.as_ref());
    allows(&when.signal, name.map(SignalName::as_str))
        && allows(&when.code, signal.and_then(|signal| signal.code.as_deref()))
        && (when.address.is_empty() || when.address.contains(&address))
        && (when.sender.is_empty()
            || signal
                .and_then(|signal| signal.sender)
                .is_some_and(|sender| when.sender.contains(&sender)))
        && allows(&when.cpu, process.arch.as_deref())
        && allows(&when.os, process.os.as_deref())
}
