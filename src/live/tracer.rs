//! Stops threads with ptrace(2), in a way that cannot leave them stopped or cost them a signal.
//!
//! `PTRACE_SEIZE` sends no signal, and the kernel lets a thread go when its tracer ends, however it
//! ends. We never call `wait`, since that takes a signal that was on its way out of the kernel's
//! hands, and it would be lost if we were killed next.
#![allow(unsafe_code, reason = "nix has no PTRACE_GETREGSET for POWER or for a 32-bit process")]

use std::marker::PhantomData;

use nix::sys::ptrace;
use nix::unistd::Pid;

use super::procfs::Task;

/// More than any CPU's general registers take.
const MOST_REGISTER_BYTES: usize = 1024;
const EVENT_SHIFT: u32 = 8;

/// A thread that has been asked to stop. Only the thread that asked may use it, and that thread
/// must end soon after: one that has not stopped, or stopped for a signal, is let go only then.
pub struct Seized(Pid, PhantomData<*const ()>);

impl Seized {
    pub fn new(thread: Task) -> nix::Result<Seized> {
        let pid = Pid::from_raw(thread.0 as i32);
        ptrace::seize(pid, ptrace::Options::empty())?;
        ptrace::interrupt(pid)?;
        Ok(Seized(pid, PhantomData))
    }

    /// As in a core's `NT_PRSTATUS`; `None` until the thread has stopped.
    pub fn registers(&self) -> Option<Vec<u8>> {
        let mut bytes = vec![0; MOST_REGISTER_BYTES];
        let mut buffer = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        let set = libc::NT_PRSTATUS as usize;
        // SAFETY: the kernel writes at most `iov_len` bytes, and `bytes` outlives the call.
        let outcome =
            unsafe { libc::ptrace(libc::PTRACE_GETREGSET, self.0.as_raw(), set, &raw mut buffer) };
        bytes.truncate(buffer.iov_len);
        (outcome == 0).then_some(bytes)
    }
}

impl Drop for Seized {
    fn drop(&mut self) {
        let is_our_stop =
            |info: libc::siginfo_t| info.si_code >> EVENT_SHIFT == libc::PTRACE_EVENT_STOP;
        if ptrace::getsiginfo(self.0).is_ok_and(is_our_stop) {
            // It can fail only because the thread was killed.
            let _ = ptrace::detach(self.0, None);
        }
    }
}
