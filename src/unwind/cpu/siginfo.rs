//! Reads the `siginfo_t` in a Linux signal frame, which may be stale stack instead.

use crate::unwind::step::Caught;
use crate::unwind::view::View;

const ERRNO_AT: u64 = 4;
const CODE_AT: u64 = 8;
/// The fault address or the sender's pid, according to the code.
const DETAIL_AT: u64 = 16;

const SI_USER: i32 = 0;
const SI_TKILL: i32 = -6;
const SI_KERNEL: i32 = 128;
/// SPARC's mark for a frame that has only the signal's number.
const SI_NOINFO: i32 = 32767;
const LARGEST_PID: i32 = 1 << 22;

/// `None` unless the bytes make sense as a `siginfo_t`.
pub fn read(view: &View, at: u64) -> Option<Caught> {
    let number = view.int(at, 0).filter(|number| (1..=64).contains(number))?;
    let code = view.int(at, CODE_AT)?;
    let caught = Caught { number: Some(number), code: Some(code), ..Caught::default() };
    match code {
        SI_NOINFO => Some(Caught { code: None, ..caught }),
        _ if view.int(at, ERRNO_AT)? != 0 => None,
        SI_KERNEL => Some(caught),
        SI_USER | SI_TKILL => {
            let pid = view.int(at, DETAIL_AT).filter(|pid| (1..=LARGEST_PID).contains(pid))?;
            Some(Caught { sender_pid: Some(pid as u32), ..caught })
        }
        1..=15 => Some(Caught { address: view.word(at, DETAIL_AT), ..caught }),
        _ => None,
    }
}
