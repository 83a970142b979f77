//! The handling of signals that must happen between `fork` and `exec`, or by number.
#![allow(unsafe_code, reason = "pre_exec, sigaction and real-time signals have no safe interface")]

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use nix::sys::prctl;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, Signal};

/// Starts the command with `mask` in place of ours, and has it sent `parting` when we end.
pub fn bind(command: &mut Command, mask: SigSet, parting: Option<Signal>) -> &mut Command {
    let prepare = move || -> io::Result<()> {
        prctl::set_pdeathsig(parting)?;
        Ok(mask.thread_set_mask()?)
    };
    // SAFETY: both are plain system calls, which take no lock and allocate nothing.
    unsafe { command.pre_exec(prepare) }
}

pub fn send(pid: u32, signal: i32) {
    if let Ok(pid @ 1..) = i32::try_from(pid) {
        // SAFETY: it takes no pointer. It fails only for a process that is gone or not ours.
        unsafe { libc::kill(pid, signal) };
    }
}

pub fn restore_default(signal: i32) {
    // SAFETY: the default action runs none of our code.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

/// Ends this process by `signal`, with no core that could overwrite the job's. Returns if it cannot.
pub fn die_by(signal: i32) {
    let _ = (setrlimit(Resource::RLIMIT_CORE, 0, 0), prctl::set_dumpable(false));
    restore_default(signal);
    // SAFETY: it takes no pointer.
    unsafe { libc::raise(signal) };
    let _ = SigSet::empty().thread_set_mask();
}

/// Any child that has ended. nix would lose the status of one that a real-time signal ended.
pub fn reap() -> Option<(u32, ExitStatus)> {
    loop {
        let mut status = 0;
        // SAFETY: `status` outlives the call.
        let pid = unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG) };
        let pid = u32::try_from(pid).ok().filter(|pid| *pid != 0)?;
        if !libc::WIFSTOPPED(status) {
            return Some((pid, ExitStatus::from_raw(status)));
        }
    }
}
