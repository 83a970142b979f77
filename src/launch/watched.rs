//! A command that runs as it would without us, while we listen.

use std::ffi::OsString;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use nix::sys::signal::SigSet;

use super::relay::Relay;
use super::signals::{self, Witness};
use super::spawn;
use crate::evidence::Process;
use crate::live::{self, Reach, Written};

/// A launcher needs some of this to end its ranks on other nodes.
const TIME_TO_END: Duration = Duration::from_secs(10);
const TIME_TO_DIE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(50);
const SIGNALLED: i32 = 128;

/// The signal mask that we were started with.
pub struct Held(SigSet);

pub struct Watched {
    /// The id that it was started with.
    pub id: u32,
    /// 0 once it has ended, when the id may pass to another process.
    pid: Arc<AtomicU32>,
    status: Option<ExitStatus>,
    signals: Receiver<i32>,
    /// The last sign of life other than output: its start, the end of a stop, or a write to a file.
    running_since: Instant,
    /// What each of its processes had written when its files were last looked for.
    bytes_written: Vec<Option<u64>>,
    pub relays: Vec<Relay>,
    /// What its processes have in their environment.
    pub mark: String,
    /// We passed on a signal that asks it to end.
    pub was_told_to_end: bool,
}

impl Watched {
    /// Must come before any thread starts, since each inherits the mask.
    pub fn hold_signals() -> io::Result<Held> {
        signals::hold().map(Held)
    }

    pub fn start(
        program: &OsString,
        arguments: &[OsString],
        Held(mask): Held,
    ) -> io::Result<Watched> {
        let mark = format!("{:016x}", RandomState::new().hash_one(std::process::id()));
        let mut command = Command::new(program);
        command.args(arguments).env(Process::WATCH_VARIABLE, &mark);
        let relays = connect(&mut command)?;
        // Orphans then stay our descendants, to be looked at and ended with the rest.
        let _ = nix::sys::prctl::set_child_subreaper(true);
        let child = spawn::bind(&mut command, mask, None).spawn()?;
        let (pid, (events, signals)) = (Arc::new(AtomicU32::new(child.id())), mpsc::channel());
        signals::pass_on(Arc::clone(&pid), events, Witness::start())?;
        let running_since = Instant::now();
        Ok(Watched {
            id: child.id(),
            pid,
            status: None,
            signals,
            running_since,
            bytes_written: Vec::new(),
            relays,
            mark,
            was_told_to_end: false,
        })
    }

    /// Returns early for any signal. Once it gives the status, all output has been passed on.
    pub fn wait(&mut self, limit: Duration) -> Option<ExitStatus> {
        let first = self.status.is_none().then(|| self.signals.recv_timeout(limit).ok()).flatten();
        for signal in first.into_iter().chain(self.signals.try_iter()) {
            self.was_told_to_end |= [libc::SIGTERM, libc::SIGINT, libc::SIGHUP].contains(&signal);
            if signal == libc::SIGCONT {
                self.running_since = Instant::now();
            }
        }
        self.reap();
        if self.status.is_some() {
            self.relays.iter().for_each(Relay::wind_down);
            self.relays.iter_mut().for_each(Relay::join);
        }
        self.status
    }

    fn reap(&mut self) {
        while let Some((pid, status)) = spawn::reap() {
            if self.pid.compare_exchange(pid, 0, Ordering::SeqCst, Ordering::SeqCst).is_ok() {
                self.status = Some(status);
            }
        }
    }

    pub fn silent_since(&self) -> Instant {
        let passed = self.relays.iter().filter_map(|relay| {
            let flow = relay.flow();
            if flow.is_held_up { Some(Instant::now()) } else { flow.passed }
        });
        passed.fold(self.running_since, Instant::max)
    }

    /// Counts something that happened this long ago as output.
    pub fn note_life(&mut self, age: Duration) {
        let at = Instant::now().checked_sub(age);
        self.running_since = self.running_since.max(at.unwrap_or(self.running_since));
    }

    /// The file that its processes here wrote last, unless they have written nothing since we last asked.
    pub fn last_written(&mut self) -> Option<Written> {
        let pids = Self::processes();
        let counts = Vec::from_iter(pids.iter().map(|pid| Some(live::traffic(*pid)?.1)));
        let is_unchanged = counts == self.bytes_written && !counts.contains(&None);
        self.bytes_written = counts;
        if is_unchanged { None } else { live::last_written(pids, Reach::OpenOrNear) }
    }

    /// The command and all that it started, without our own helpers.
    fn processes() -> Vec<u32> {
        let everyone = live::Selection::Trees(live::descendants(std::process::id()));
        Vec::from_iter(
            live::members(&everyone, &Default::default()).iter().map(|member| member.pid),
        )
    }

    /// Asks the command and all that it started to end, and kills whatever stays.
    pub fn end(&mut self) {
        let tell = |pids: &[u32], signal| {
            for pid in pids {
                spawn::send(*pid, signal);
                spawn::send(*pid, libc::SIGCONT);
            }
        };
        tell(&Self::processes(), libc::SIGTERM);
        let asked = Instant::now();
        while !Self::processes().is_empty() && asked.elapsed() < TIME_TO_END + TIME_TO_DIE {
            if asked.elapsed() > TIME_TO_END {
                tell(&Self::processes(), libc::SIGKILL);
            }
            std::thread::sleep(PAUSE);
        }
        self.wait(Duration::ZERO);
    }

    /// Ends this process as the command ended. If the signal cannot do that, gives a shell's number for it.
    pub fn pass_status(status: ExitStatus) -> ExitCode {
        if let Some(signal) = status.signal() {
            spawn::die_by(signal);
        }
        ExitCode::from(
            status.code().or(status.signal().map(|signal| SIGNALLED + signal)).unwrap_or(1) as u8,
        )
    }
}

/// Two streams that go to one place share a relay, which keeps the order between them.
fn connect(command: &mut Command) -> io::Result<Vec<Relay>> {
    let out = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let err = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    let identity = |file: &File| file.metadata().map(|file| (file.dev(), file.ino()));
    if identity(&out)? == identity(&err)? {
        let (relay, entrance) = Relay::start("output", out)?;
        command.stderr(entrance.try_clone()?).stdout(entrance);
        return Ok(vec![relay]);
    }
    let ((first, stdout), (second, stderr)) =
        (Relay::start("stdout", out)?, Relay::start("stderr", err)?);
    command.stdout(stdout).stderr(stderr);
    Ok(vec![first, second])
}
