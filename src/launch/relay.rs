//! Copies one of a command's output streams to ours, as it comes, and keeps a transcript.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, PipeWriter, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::pty::{Winsize, openpty};
use nix::sys::signal::SigSet;
use nix::sys::termios::{OutputFlags, tcgetattr};

use super::transcript::Transcript;
use super::{spawn, tool};

const BUFFER_BYTES: usize = 64 << 10;
/// Once the command has ended, what it left behind (`tee`, a daemon) is waited for until it pauses
/// for this long, and for no longer than `LONGEST_AFTERMATH`.
const QUIET_MILLISECONDS: u16 = 250;
const LONGEST_AFTERMATH: Duration = Duration::from_secs(1);
/// The most that a pipe can hold, all of which is still owed to a slow reader.
const LARGEST_PIPE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Flow {
    pub transcript: Transcript,
    /// When output last passed.
    pub passed: Option<Instant>,
    /// Our own reader holds it up, which is not the command's silence.
    pub is_held_up: bool,
    /// The last failure to write.
    pub failure: Option<io::Error>,
    command_ended: Option<Instant>,
}

pub struct Relay {
    pub name: &'static str,
    flow: Arc<Mutex<Flow>>,
    thread: Option<JoinHandle<()>>,
}

impl Relay {
    /// Also gives the end for the command to write to.
    pub fn start(name: &'static str, destination: File) -> io::Result<(Relay, OwnedFd)> {
        let (source, entrance) = match terminal_like(&destination) {
            Some(ends) => ends,
            None => io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))?,
        };
        let flow = Arc::new(Mutex::default());
        let shared = Arc::clone(&flow);
        let heir = start_heir(&source, &destination).ok();
        let thread = thread::Builder::new().spawn(move || {
            copy(source.into(), destination, &shared);
            drop(heir);
        })?;
        Ok((Relay { name, flow, thread: Some(thread) }, entrance))
    }

    pub fn flow(&self) -> MutexGuard<'_, Flow> {
        lock(&self.flow)
    }

    pub fn wind_down(&self) {
        self.flow().command_ended.get_or_insert_with(Instant::now);
    }

    pub fn join(&mut self) {
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Whoever writes to a pipe that nobody reads is killed. So a `cat` stands by, which copies what
/// still comes once the end that this gives is closed, however that happens.
fn start_heir(source: &OwnedFd, destination: &File) -> io::Result<PipeWriter> {
    let (signal, held) = io::pipe()?;
    let mut cat = tool::command("cat");
    cat.args(["/proc/self/fd/2", "-"]).stderr(signal).current_dir("/");
    cat.stdin(source.try_clone()?).stdout(destination.try_clone()?);
    spawn::bind(&mut cat, SigSet::all(), None).spawn()?;
    Ok(held)
}

/// A program buffers and colours its output by whether it goes to a terminal, so it gets one too.
fn terminal_like(destination: &File) -> Option<(OwnedFd, OwnedFd)> {
    let mut settings = tcgetattr(Some(destination).filter(|file| file.is_terminal())?).ok()?;
    settings.output_flags.remove(OutputFlags::OPOST);
    let size = terminal_size::terminal_size_of(destination).map(|(width, height)| Winsize {
        ws_row: height.0,
        ws_col: width.0,
        ws_xpixel: 0,
        ws_ypixel: 0,
    });
    let pair = openpty(size.as_ref(), Some(&settings)).ok()?;
    // Unlike the originals, the copies are closed on `exec`.
    pair.master.try_clone().ok().zip(pair.slave.try_clone().ok())
}

/// When our reader has gone, the heir fails too and closes `source`, so the command gets its SIGPIPE.
fn copy(mut source: File, mut destination: File, flow: &Mutex<Flow>) {
    let (mut buffer, mut owed) = (vec![0; BUFFER_BYTES], LARGEST_PIPE_BYTES);
    loop {
        let ended = lock(flow).command_ended;
        let is_late = ended.is_some_and(|ended| ended.elapsed() > LONGEST_AFTERMATH);
        let patience = if is_late { 0 } else { QUIET_MILLISECONDS };
        match poll(&mut [PollFd::new(source.as_fd(), PollFlags::POLLIN)], patience) {
            Ok(0) if ended.is_some() => return,
            Ok(0) | Err(_) => continue,
            Ok(_) => {}
        }
        let bytes = match source.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => return,
            Ok(count) => &buffer[..count],
        };
        lock(flow).is_held_up = true;
        let outcome = write_all(&mut destination, bytes);
        let mut flow = lock(flow);
        flow.transcript.push(bytes);
        (flow.passed, flow.is_held_up) = (Some(Instant::now()), false);
        if let Err(error) = outcome
            && flow.failure.insert(error).kind() == ErrorKind::BrokenPipe
        {
            return;
        }
        owed = owed.saturating_sub(if is_late { bytes.len() } else { 0 });
        if owed == 0 {
            return;
        }
    }
}

/// Whoever shares the stream with us may have made it non-blocking.
fn write_all(destination: &mut File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match destination.write(bytes) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(count) => bytes = &bytes[count..],
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                let _ = poll(
                    &mut [PollFd::new(destination.as_fd(), PollFlags::POLLOUT)],
                    PollTimeout::NONE,
                );
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn lock(flow: &Mutex<Flow>) -> MutexGuard<'_, Flow> {
    flow.lock().unwrap_or_else(PoisonError::into_inner)
}
