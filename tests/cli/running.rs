//! Builds the small programs in `programs/`, and keeps them running for the length of a test.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::run::project;

/// A folder that holds the program under its name.
pub fn built(name: &str) -> TempDir {
    built_with(name, &[])
}

pub fn built_with(name: &str, flags: &[&str]) -> TempDir {
    let folder = TempDir::new().unwrap();
    let mut cc = Command::new("cc");
    cc.args(["-g", "-pthread", "-o", name]).arg(project(&format!("tests/cli/programs/{name}.c")));
    assert!(cc.args(flags).current_dir(&folder).status().unwrap().success());
    folder
}

/// It is killed when this is dropped.
pub struct Running(pub Child);

impl Running {
    /// Returns once it has printed its first line.
    pub fn start(command: &mut Command) -> Running {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n");
        Running(child)
    }

    pub fn pid(&self) -> String {
        self.0.id().to_string()
    }

    /// The letters by which /proc gives its threads' states.
    pub fn states(&self) -> String {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.pid())).unwrap().flatten();
        let stats = threads.filter_map(|it| std::fs::read_to_string(it.path().join("stat")).ok());
        stats.filter_map(|stat| stat.rsplit_once(") ")?.1.chars().next()).collect()
    }

    pub fn signal(&self, signal: nix::sys::signal::Signal) {
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.0.id() as i32), signal).unwrap();
    }

    /// Closes its input, and gives its exit code and the rest of its output.
    pub fn finish(mut self) -> (Option<i32>, String) {
        drop(self.0.stdin.take());
        let rest = std::io::read_to_string(self.0.stdout.take().unwrap()).unwrap();
        (self.0.wait().unwrap().code(), rest)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never came about");
        std::thread::sleep(Duration::from_millis(10));
    }
}
