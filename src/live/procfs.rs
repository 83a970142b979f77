//! Reads what proc(5) says about a process or one of its threads. Any of them can vanish meanwhile.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use procfs_core::FromRead;
use procfs_core::process::{self, Status};

/// A few hundred thousand lines of `maps`.
const LONGEST_FILE: u64 = 64 << 20;
/// These files have no size to go by, and most fit in this.
const USUAL_FILE: usize = 4096;

/// A process or a thread: /proc has a folder for each, though it lists only the processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Task(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    Asleep,
    Uninterruptible,
    /// By a signal or a debugger.
    Stopped,
    Dead,
}

#[derive(Clone, Debug)]
pub struct Stat {
    pub name: String,
    pub state: State,
    pub parent: Task,
    /// In ticks since boot. It tells a process from a later one with the same id.
    pub started: u64,
    /// The time that it has spent outside the kernel.
    pub user_ticks: u64,
}

impl Task {
    pub fn all() -> Vec<Task> {
        numbered("/proc".into())
    }

    pub fn threads(self) -> Vec<Task> {
        numbered(self.path("task"))
    }

    pub fn path(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    pub fn read(self, name: &str) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(USUAL_FILE);
        File::open(self.path(name))?.take(LONGEST_FILE).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Names and paths in these files can be any bytes, and the parsers want UTF-8.
    pub(super) fn parse<T: FromRead>(self, name: &str) -> Option<T> {
        T::from_read(self.text(name)?.as_bytes()).ok()
    }

    pub fn text(self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&self.read(name).ok()?).into_owned())
    }

    pub fn link(self, name: &str) -> Option<String> {
        Some(self.path(name).read_link().ok()?.to_string_lossy().into_owned())
    }

    /// The process's own `stat` would add up the times of all its threads.
    pub fn stat(self) -> Option<Stat> {
        let stat: process::Stat = self.parse(&format!("task/{}/stat", self.0))?;
        let state = match stat.state {
            'R' => State::Running,
            'D' => State::Uninterruptible,
            'T' | 't' => State::Stopped,
            'Z' | 'X' => State::Dead,
            _ => State::Asleep,
        };
        Some(Stat {
            name: stat.comm,
            state,
            parent: Task(stat.ppid as u32),
            started: stat.starttime,
            user_ticks: stat.utime,
        })
    }

    pub fn is_alive(self) -> bool {
        self.stat().is_some_and(|stat| stat.state != State::Dead)
    }

    /// A thread through which the process can be read: its first can end before the others.
    pub fn living_thread(self) -> Option<Task> {
        Some(self)
            .filter(|first| first.is_alive())
            .or_else(|| self.threads().into_iter().find(|thread| thread.is_alive()))
    }

    pub fn status(self) -> Option<Status> {
        self.parse("status")
    }

    /// Whether it is known to be in another namespace of this kind than we are.
    pub fn is_in_other(self, kind: &str) -> bool {
        let of = |task: Task| task.path("ns").join(kind).metadata().map(|file| file.ino()).ok();
        of(self).zip(of(Task(std::process::id()))).is_some_and(|(its, ours)| its != ours)
    }
}

fn numbered(folder: PathBuf) -> Vec<Task> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Task).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_looks_like_more_fields_stays_a_name() {
        let look = || {
            let own = fs::read_link("/proc/thread-self").unwrap();
            Task(own.file_name().unwrap().to_str().unwrap().parse().unwrap())
        };
        let thread = std::thread::Builder::new().name("a) R 9 (b: c".into());
        let seen = thread.spawn(move || look().stat().zip(look().status()));
        let (stat, status) = seen.unwrap().join().unwrap().unwrap();
        assert_eq!((stat.name.as_str(), stat.state), ("a) R 9 (b: c", State::Running));
        assert_eq!(stat.parent, Task(std::os::unix::process::parent_id()));
        assert_eq!(status.tgid as u32, std::process::id());
    }
}
