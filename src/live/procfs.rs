//! Reads what proc(5) says about a process or one of its threads. Any of them can vanish meanwhile.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

/// A few hundred thousand lines of `maps`.
const LONGEST_FILE: u64 = 64 << 20;
/// These files have no size to go by, and most fit in this.
const USUAL_FILE: usize = 4096;
// Fields of `stat`, counted from the one after the name.
const PARENT_FIELD: usize = 1;
const START_FIELD: usize = 19;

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

    pub fn text(self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&self.read(name).ok()?).into_owned())
    }

    pub fn link(self, name: &str) -> Option<String> {
        Some(self.path(name).read_link().ok()?.to_string_lossy().into_owned())
    }

    /// The process's own `stat` would add up the times of all its threads.
    pub fn stat(self) -> Option<Stat> {
        Stat::parse(&self.text(&format!("task/{}/stat", self.0))?)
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

    /// The first number of a line of `status`, such as `Uid` or `TracerPid`.
    pub fn status(self, key: &str) -> Option<u32> {
        self.status_word(key)?.parse().ok()
    }

    pub fn status_word(self, key: &str) -> Option<String> {
        let status = self.text("status")?;
        let rest = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
        rest.split_whitespace().next().map(Into::into)
    }

    /// Whether it is known to be in another namespace of this kind than we are.
    pub fn is_in_other(self, kind: &str) -> bool {
        let of = |task: Task| task.path("ns").join(kind).metadata().map(|file| file.ino()).ok();
        of(self).zip(of(Task(std::process::id()))).is_some_and(|(its, ours)| its != ours)
    }
}

impl Stat {
    /// The name is in parentheses, and can hold both those and blanks.
    fn parse(text: &str) -> Option<Stat> {
        let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<&str> = rest.split_whitespace().collect();
        let state = match *fields.first()? {
            "R" => State::Running,
            "D" => State::Uninterruptible,
            "T" | "t" => State::Stopped,
            "Z" | "X" => State::Dead,
            _ => State::Asleep,
        };
        Some(Stat {
            name: name.into(),
            state,
            parent: Task(fields.get(PARENT_FIELD)?.parse().ok()?),
            started: fields.get(START_FIELD)?.parse().ok()?,
        })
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
        let stat =
            Stat::parse("7 (a) R 9 (b) D 3 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 555 0").unwrap();
        assert_eq!(stat.name, "a) R 9 (b");
        assert_eq!((stat.state, stat.parent, stat.started), (State::Uninterruptible, Task(3), 555));
    }
}
