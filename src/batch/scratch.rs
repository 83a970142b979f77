//! A private temporary folder that is removed when it is dropped, and when a signal ends the run.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU};
use signal_hook::iterator::Signals;

use crate::live::Task;

struct Folders {
    is_guarded: bool,
    paths: Vec<PathBuf>,
}

/// Nothing is created without this lock, so nothing appears after a signal has cleared the folders.
static FOLDERS: Mutex<Folders> = Mutex::new(Folders { is_guarded: false, paths: Vec::new() });

fn folders() -> MutexGuard<'static, Folders> {
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Scratch {
    pub path: PathBuf,
}

impl Scratch {
    pub fn new() -> io::Result<Scratch> {
        let mut folders = folders();
        if !folders.is_guarded {
            guard()?;
            folders.is_guarded = true;
        }
        let private = Permissions::from_mode(0o700);
        let path =
            tempfile::Builder::new().prefix("hpcdiag-").permissions(private).tempdir()?.keep();
        folders.paths.push(path.clone());
        Ok(Scratch { path })
    }

    /// `inside` must hold plain names only. No link is ever made here, so it cannot lead outside.
    pub fn create(&self, inside: &Path) -> io::Result<File> {
        let _folders = folders();
        let path = self.path.join(inside);
        fs::create_dir_all(path.parent().unwrap_or(&self.path))?;
        File::create(path)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut folders = folders();
        let _ = fs::remove_dir_all(&self.path);
        folders.paths.retain(|path| *path != self.path);
    }
}

fn guard() -> io::Result<()> {
    let ending = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU];
    // What `nohup` or a shell has set to be ignored must stay so.
    let ignored = Task(std::process::id()).status().map_or(0, |status| status.sigign);
    let mut signals =
        Signals::new(ending.iter().filter(|signal| ignored >> (*signal - 1) & 1 == 0))?;
    std::thread::Builder::new().spawn(move || {
        for signal in signals.forever() {
            let folders = folders();
            folders.paths.iter().for_each(|path| drop(fs::remove_dir_all(path)));
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}
