//! What processes write besides their standard streams.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use procfs_core::process::Io;
use walkdir::WalkDir;

use super::capture::apart;
use super::procfs::Task;

/// A file system that hangs does not answer `stat` either.
const LONGEST_SEARCH: Duration = Duration::from_secs(5);
/// A file server's clock can be ahead of ours.
const MOST_SKEW: Duration = Duration::from_secs(60);
const DEEPEST: usize = 3;
const MOST_ENTRIES: usize = 10_000;

pub struct Written {
    pub path: PathBuf,
    pub age: Duration,
}

/// Where to look for a process's files.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Open,
    /// Also below its working folder, since a file can be closed after each write. Others may
    /// write there too.
    OpenOrNear,
}

/// The bytes that it has read and written, to anywhere, with those of its children that have ended.
pub fn traffic(pid: u32) -> Option<(u64, u64)> {
    Task(pid).parse("io").map(|io: Io| (io.rchar, io.wchar))
}

/// The last of these processes' files to change, other than those that hpcdiag itself writes.
pub fn last_written(pids: Vec<u32>, reach: Reach) -> Option<Written> {
    let search = move || {
        let identity = |file: &Metadata| (file.dev(), file.ino());
        let ours = open_files(Task(std::process::id())).map(|(_, file)| identity(&file));
        let ours: BTreeSet<_> = ours.collect();
        let tasks = || pids.iter().filter_map(|pid| Task(*pid).living_thread());
        let folders = tasks().filter_map(|task| task.path("cwd").read_link().ok());
        let folders: BTreeSet<_> = folders.filter(|_| reach == Reach::OpenOrNear).collect();
        let near = folders.into_iter().flat_map(files_below).take(MOST_ENTRIES);
        let files = tasks().flat_map(open_files).chain(near);
        let written = |(path, file): (PathBuf, Metadata)| {
            let age = (SystemTime::now() + MOST_SKEW).duration_since(file.modified().ok()?).ok()?;
            Some(Written { path, age: age.saturating_sub(MOST_SKEW) })
        };
        let theirs = files.filter(|(_, file)| file.is_file() && file.len() > 0);
        theirs
            .filter(|(_, file)| !ours.contains(&identity(file)))
            .filter_map(written)
            .min_by_key(|written| written.age)
    };
    apart(search).recv_timeout(LONGEST_SEARCH).ok()?
}

/// Those that are open for writing, which the permissions of their links show (proc(5)).
fn open_files(task: Task) -> impl Iterator<Item = (PathBuf, Metadata)> {
    fs::read_dir(task.path("fd")).into_iter().flatten().flatten().filter_map(|link| {
        link.metadata().ok().filter(|link| !link.permissions().readonly())?;
        Some((link.path().read_link().ok()?, link.path().metadata().ok()?))
    })
}

fn files_below(folder: PathBuf) -> impl Iterator<Item = (PathBuf, Metadata)> {
    let entries = WalkDir::new(folder).max_depth(DEEPEST).same_file_system(true);
    let entries = entries.into_iter().flatten();
    entries
        .filter_map(|entry| Some((entry.path().to_owned(), entry.path().symlink_metadata().ok()?)))
}
