//! The system call that a thread sleeps in, as `/proc/TID/syscall` shows it without waking it.

use std::ops::Range;

use super::procfs::Task;
use crate::target::Memory;

const LONGEST_PATH: usize = 1024;
const TIMESPEC_BYTES: u64 = 16;

/// Which argument says what the call waits on.
#[derive(Clone, Copy)]
enum Subject {
    Nothing,
    Descriptor,
    Path(usize),
}

/// What a call does when its thread is stopped and let go (signal(7)).
#[derive(Clone, Copy, PartialEq)]
enum AfterStop {
    Resumes,
    /// It fails with `EINTR`, or returns with a part of its work done.
    Returns,
}

use AfterStop::{Resumes, Returns};
use Subject::{Descriptor, Nothing, Path};

type Known = (libc::c_long, &'static str, Subject, AfterStop);

/// Calls that can sleep for long.
const CALLS: &[Known] = &[
    (libc::SYS_read, "read", Descriptor, Resumes),
    (libc::SYS_readv, "readv", Descriptor, Resumes),
    (libc::SYS_pread64, "pread", Descriptor, Resumes),
    (libc::SYS_preadv, "preadv", Descriptor, Resumes),
    (libc::SYS_write, "write", Descriptor, Returns),
    (libc::SYS_writev, "writev", Descriptor, Returns),
    (libc::SYS_pwrite64, "pwrite", Descriptor, Returns),
    (libc::SYS_pwritev, "pwritev", Descriptor, Returns),
    (libc::SYS_sendfile, "sendfile", Descriptor, Returns),
    (libc::SYS_splice, "splice", Descriptor, Returns),
    (libc::SYS_close, "close", Nothing, Returns),
    (libc::SYS_fsync, "fsync", Descriptor, Resumes),
    (libc::SYS_fdatasync, "fdatasync", Descriptor, Resumes),
    (libc::SYS_fallocate, "fallocate", Descriptor, Returns),
    (libc::SYS_ftruncate, "ftruncate", Descriptor, Resumes),
    (libc::SYS_fstat, "fstat", Descriptor, Resumes),
    (libc::SYS_getdents64, "getdents", Descriptor, Resumes),
    (libc::SYS_flock, "flock", Descriptor, Resumes),
    (libc::SYS_fcntl, "fcntl", Descriptor, Resumes),
    (libc::SYS_ioctl, "ioctl", Descriptor, Resumes),
    (libc::SYS_openat, "open", Path(1), Resumes),
    (libc::SYS_newfstatat, "stat", Path(1), Resumes),
    (libc::SYS_statx, "statx", Path(1), Resumes),
    (libc::SYS_statfs, "statfs", Path(0), Resumes),
    (libc::SYS_faccessat, "access", Path(1), Resumes),
    (libc::SYS_mkdirat, "mkdir", Path(1), Resumes),
    (libc::SYS_unlinkat, "unlink", Path(1), Resumes),
    (libc::SYS_renameat2, "rename", Path(1), Resumes),
    (libc::SYS_execve, "execve", Path(0), Resumes),
    (libc::SYS_accept, "accept", Descriptor, Returns),
    (libc::SYS_accept4, "accept", Descriptor, Returns),
    (libc::SYS_connect, "connect", Descriptor, Returns),
    (libc::SYS_recvfrom, "recv", Descriptor, Returns),
    (libc::SYS_recvmsg, "recvmsg", Descriptor, Returns),
    (libc::SYS_recvmmsg, "recvmmsg", Descriptor, Returns),
    (libc::SYS_sendto, "send", Descriptor, Returns),
    (libc::SYS_sendmsg, "sendmsg", Descriptor, Returns),
    (libc::SYS_ppoll, "poll", Nothing, Resumes),
    (libc::SYS_pselect6, "select", Nothing, Resumes),
    (libc::SYS_epoll_pwait, "epoll_wait", Nothing, Returns),
    (libc::SYS_epoll_pwait2, "epoll_wait", Nothing, Returns),
    (libc::SYS_io_getevents, "io_getevents", Nothing, Returns),
    (libc::SYS_io_uring_enter, "io_uring_enter", Nothing, Returns),
    (libc::SYS_futex, "futex", Nothing, Resumes),
    (libc::SYS_nanosleep, "nanosleep", Nothing, Resumes),
    (libc::SYS_clock_nanosleep, "nanosleep", Nothing, Resumes),
    (libc::SYS_wait4, "wait", Nothing, Resumes),
    (libc::SYS_waitid, "wait", Nothing, Resumes),
    (libc::SYS_clone, "clone", Nothing, Resumes),
    (libc::SYS_clone3, "clone", Nothing, Resumes),
    (libc::SYS_rt_sigsuspend, "sigsuspend", Nothing, Resumes),
    (libc::SYS_rt_sigtimedwait, "sigwait", Nothing, Returns),
    (libc::SYS_msync, "msync", Nothing, Resumes),
    (libc::SYS_sync, "sync", Nothing, Resumes),
    #[cfg(not(target_arch = "powerpc64"))]
    (libc::SYS_msgrcv, "msgrcv", Nothing, Resumes),
    #[cfg(not(target_arch = "powerpc64"))]
    (libc::SYS_semop, "semop", Nothing, Returns),
    #[cfg(not(target_arch = "powerpc64"))]
    (libc::SYS_semtimedop, "semop", Nothing, Returns),
    #[cfg(target_arch = "powerpc64")]
    (libc::SYS_ipc, "ipc", Nothing, Returns),
    #[cfg(target_arch = "powerpc64")]
    (libc::SYS_recv, "recv", Descriptor, Returns),
    #[cfg(target_arch = "powerpc64")]
    (libc::SYS_send, "send", Descriptor, Returns),
];

/// Newer CPUs have only the later forms of these.
#[cfg(any(target_arch = "x86_64", target_arch = "powerpc64"))]
const OLD_CALLS: &[Known] = &[
    (libc::SYS_open, "open", Path(0), Resumes),
    (libc::SYS_creat, "creat", Path(0), Resumes),
    (libc::SYS_stat, "stat", Path(0), Resumes),
    (libc::SYS_lstat, "lstat", Path(0), Resumes),
    (libc::SYS_access, "access", Path(0), Resumes),
    (libc::SYS_mkdir, "mkdir", Path(0), Resumes),
    (libc::SYS_unlink, "unlink", Path(0), Resumes),
    (libc::SYS_rename, "rename", Path(0), Resumes),
    (libc::SYS_poll, "poll", Nothing, Resumes),
    (libc::SYS_select, "select", Nothing, Resumes),
    (libc::SYS_epoll_wait, "epoll_wait", Nothing, Returns),
    (libc::SYS_pause, "pause", Nothing, Resumes),
    (libc::SYS_vfork, "vfork", Nothing, Resumes),
];
#[cfg(not(any(target_arch = "x86_64", target_arch = "powerpc64")))]
const OLD_CALLS: &[Known] = &[];

#[derive(Clone, Debug, PartialEq)]
pub struct Sleep {
    /// Negative outside a system call, as in a page fault.
    number: libc::c_long,
    arguments: Vec<u64>,
    pub sp: u64,
    pub pc: u64,
}

impl Sleep {
    /// `None` for a thread that runs.
    pub fn of(thread: Task) -> Option<Sleep> {
        let text = thread.text("syscall")?;
        let mut words = text.split_whitespace();
        let number = words.next()?.parse().ok()?;
        let hex = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
        let mut arguments: Vec<u64> = words.map(hex).collect::<Option<_>>()?;
        let (pc, sp) = (arguments.pop()?, arguments.pop()?);
        Some(Sleep { number, arguments, sp, pc })
    }

    fn known(&self) -> Option<&'static Known> {
        known(self.number)
    }

    /// A call with a time limit that has been stopped before goes on as `restart_syscall`, which
    /// hides what it was.
    pub fn name(&self) -> Option<String> {
        match self.known() {
            Some((_, name, ..)) => Some(name.to_string()),
            None if self.number < 0 => Some("a page fault".into()),
            None if self.number == libc::SYS_restart_syscall => None,
            None => Some(format!("system call {}", self.number)),
        }
    }

    /// The arguments that point to where the call, if it is stopped, leaves the rest of its time.
    pub fn time_left(&self) -> Vec<Range<u64>> {
        let places: &[usize] = match self.number {
            libc::SYS_nanosleep => &[1],
            libc::SYS_clock_nanosleep => &[3],
            // It still has the arguments of the call that it continues.
            libc::SYS_restart_syscall => &[1, 3],
            libc::SYS_ppoll => &[2],
            _ if self.name().is_some_and(|name| name == "select") => &[4],
            _ => &[],
        };
        let addresses = places.iter().filter_map(|at| self.arguments.get(*at));
        addresses.map(|start| *start..start.saturating_add(TIMESPEC_BYTES)).collect()
    }

    fn descriptor(&self, thread: Task) -> Option<String> {
        self.known().filter(|(_, _, subject, _)| matches!(subject, Descriptor))?;
        thread.link(&format!("fd/{}", *self.arguments.first()? as i32))
    }

    pub fn file(&self, thread: Task, memory: &dyn Memory) -> Option<String> {
        match self.known()? {
            (_, _, Path(at), _) => {
                memory.text(*self.arguments.get(*at)?, LONGEST_PATH).filter(|path| !path.is_empty())
            }
            _ => self.descriptor(thread),
        }
    }

    /// Whether the program would notice a stop. A socket with a time limit fails any call.
    pub fn is_fragile(&self, thread: Task) -> bool {
        self.known().is_some_and(|(.., after_stop)| *after_stop == Returns)
            || self.descriptor(thread).is_some_and(|file| file.starts_with("socket:"))
    }

    /// Whether a stop could leave it with a part of its data moved.
    pub fn is_transfer(&self, thread: Task) -> bool {
        self.is_fragile(thread) && self.descriptor(thread).is_some()
    }
}

fn known(number: libc::c_long) -> Option<&'static Known> {
    CALLS.iter().chain(OLD_CALLS).find(|call| call.0 == number)
}

/// Whether a call that a stop has made fail with `EINTR` has done nothing, and so can be made again.
pub fn is_repeatable(number: libc::c_long) -> bool {
    let reads = [libc::SYS_read, libc::SYS_readv].contains(&number);
    reads || number != libc::SYS_close && known(number).is_some_and(|call| call.3 == Returns)
}
