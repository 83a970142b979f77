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
use super::syscall;

/// More than any CPU's general registers take.
const MOST_REGISTER_BYTES: usize = 1024;
const EVENT_SHIFT: u32 = 8;
// Places among the 27 registers of x86-64.
const X86_REGISTERS: usize = 27;
const RESULT_AT: usize = 10;
const CALL_AT: usize = 15;
/// The kernel's own result for "make the call again, or fail with `EINTR` if a handler runs first".
const ERESTARTNOHAND: libc::c_long = 514;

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

    /// Has the kernel repeat a call that the thread entered just as it was stopped, and that failed
    /// for it. Only on x86-64 is one word known to do that.
    pub fn repeat_failed_call(&self, registers: &[u64]) {
        if cfg!(target_arch = "x86_64")
            && registers.len() == X86_REGISTERS
            && registers[RESULT_AT] as i64 == -i64::from(libc::EINTR)
            && syscall::is_repeatable(registers[CALL_AT] as libc::c_long)
        {
            let offset = std::ptr::without_provenance_mut(RESULT_AT * size_of::<u64>());
            let _ = ptrace::write_user(self.0, offset, -ERESTARTNOHAND);
        }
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
