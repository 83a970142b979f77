//! Passes the signals that we are sent on to the watched command, so that it gets each just once.

use std::io;
use std::process::{ChildStdin, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::Sender;
use std::thread;
use std::time::Duration;

use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

use super::{spawn, tool};
use crate::live::Task;

/// A scheduler signals a job's processes one after the other.
const TIME_TO_REACH_ALL: Duration = Duration::from_millis(30);
/// These are about what hpcdiag itself did.
const OUR_OWN: [Signal; 8] = [
    Signal::SIGSEGV,
    Signal::SIGBUS,
    Signal::SIGFPE,
    Signal::SIGILL,
    Signal::SIGPIPE,
    Signal::SIGTTIN,
    Signal::SIGTTOU,
    Signal::SIGSYS,
];

fn passed_on() -> SigSet {
    let mut set = SigSet::all();
    OUR_OWN.into_iter().for_each(|signal| set.remove(signal));
    set
}

/// Must come before any other thread starts. Gives the mask as it was. With no handlers set, the
/// command inherits just the actions that we did, such as `nohup`'s.
pub fn hold() -> io::Result<SigSet> {
    spawn::restore_default(libc::SIGCHLD);
    Ok(passed_on().thread_swap_mask(SigmaskHow::SIG_BLOCK)?)
}

/// `command` holds its pid, or 0 once it has ended. `events` hears of every signal.
pub fn pass_on(
    command: Arc<AtomicU32>,
    events: Sender<i32>,
    mut witness: Option<Witness>,
) -> io::Result<()> {
    let source = SignalFd::with_flags(&passed_on(), SfdFlags::SFD_CLOEXEC)?;
    thread::Builder::new().spawn(move || {
        loop {
            let Ok(Some(info)) = source.read_signal() else { continue };
            let signal = info.ssi_signo as i32;
            let _ = events.send(signal);
            if signal == libc::SIGCHLD {
                continue;
            }
            // A terminal signals its whole foreground group; only a hang-up can be ours alone.
            let mut has_it = info.ssi_code == libc::SI_KERNEL && signal != libc::SIGHUP;
            if witness.as_ref().is_some_and(|witness| witness.also_got(signal)) {
                (has_it, witness) = (true, Witness::start());
            }
            if !has_it {
                spawn::send(command.load(Ordering::SeqCst), signal);
            }
            if signal == libc::SIGTSTP {
                spawn::send(std::process::id(), libc::SIGSTOP);
            }
        }
    })?;
    Ok(())
}

/// A signal does not say whether it was sent to us alone or to the whole job, and to `srun` a
/// second SIGINT means something else than the first. So an idle process stands beside the
/// command with its signals blocked: what is pending there has reached the command too.
pub struct Witness {
    pid: u32,
    /// It ends when this is closed.
    _input: ChildStdin,
}

impl Witness {
    pub fn start() -> Option<Witness> {
        let mut idle = tool::command("cat");
        idle.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child =
            spawn::bind(&mut idle, SigSet::all(), Some(Signal::SIGKILL)).spawn().ok()?;
        Some(Witness { pid: child.id(), _input: child.stdin.take()? })
    }

    fn also_got(&self, signal: i32) -> bool {
        thread::sleep(TIME_TO_REACH_ALL);
        Task(self.pid).status().is_some_and(|status| status.shdpnd >> (signal - 1) & 1 == 1)
    }
}
