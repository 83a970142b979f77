//! Builds a program, crashes it under gdb, and compares gdb's frames with ours.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::run::{project, report};

/// A folder with the sources, the program `prog` and its `core`.
pub struct Crash {
    pub folder: TempDir,
    build: String,
}

#[derive(Debug, PartialEq)]
pub struct Frame {
    pc: String,
    /// File, line and function, where gdb has debug information.
    place: Option<(String, u64, String)>,
}

pub type Stacks = BTreeMap<u64, Vec<Frame>>;

impl Crash {
    /// `build` is a shell command that makes `prog`. It is run with `argument` until a signal ends it.
    pub fn new(build: &str, argument: &str) -> Crash {
        let crash = Crash::built(build);
        crash.run_to_fault(argument, &[]);
        Crash { build: format!("{build}; prog {argument}"), ..crash }
    }

    /// Without a core yet.
    pub fn built(build: &str) -> Crash {
        let crash = Crash { folder: TempDir::new().unwrap(), build: build.into() };
        crash.shell(&format!(
            "cp '{}'/* . && {build}",
            project("tests/differential/programs").display()
        ));
        crash
    }

    /// Leaves a new core. Returns what gdb printed, which goes on to the options in `then`.
    pub fn run_to_fault(&self, argument: &str, then: &[&str]) -> String {
        // A handled fault must reach its handler, which aborts.
        let fault = if argument == "handled" { "nostop" } else { "stop" };
        let (handle, run) = (format!("handle SIGSEGV {fault} pass"), format!("run {argument}"));
        let limit = "set exec-wrapper prlimit --stack=8388608";
        let commands = [limit, &handle, &run, "generate-core-file core"].map(|it| ["-ex", it]);
        self.gdb(&[commands.as_flattened(), then, &["prog"]].concat())
    }

    pub fn shell(&self, script: &str) -> String {
        self.run(Command::new("sh").args(["-ec", script]))
    }

    pub fn report(&self, options: &[&str]) -> Value {
        report(self.folder.path(), &[&["core"], options].concat())
    }

    pub fn gdb_stacks(&self) -> Stacks {
        let script = project("tests/differential/frames.gdb");
        let printed = self.gdb(&["-x", script.to_str().unwrap(), "prog", "core"]);
        let mut stacks = Stacks::new();
        for line in printed.lines() {
            if let ["@", thread, pc, line, file, function] =
                line.split('\t').collect::<Vec<_>>()[..]
            {
                let place = line.parse().ok().map(|line| place(file, line, function));
                stacks
                    .entry(thread.parse().unwrap())
                    .or_default()
                    .push(Frame { pc: pc.into(), place });
            }
        }
        let lines = stacks.values().flatten().filter(|frame| frame.place.is_some()).count();
        assert!(lines >= 3, "gdb has no frames with lines for `{}`:\n{printed}", self.build);
        stacks
    }

    /// Every frame that gdb gives must be ours too, and none of ours may be a guess.
    pub fn assert_same_frames(&self, expected: &Stacks, report: &Value) {
        let threads = report["processes"][0]["threads"].as_array().unwrap();
        assert_eq!(threads.len(), expected.len(), "threads of `{}`", self.build);
        for thread in threads {
            let mut ours = thread["frames"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|frame| frame["tail_call"] != true);
            for wanted in &expected[&thread["id"].as_u64().unwrap()] {
                // gdb is kept from libc's debug file, in which we may find inlined frames.
                let found = ours.find(|frame| wanted.place.is_some() || frame["inlined"] == false);
                let found = found.unwrap_or_else(|| panic!("no {wanted:?} for `{}`", self.build));
                let text = |field: &str| found[field].as_str().unwrap_or_default();
                let place = place(
                    text("file"),
                    found["line"].as_u64().unwrap_or_default(),
                    text("function"),
                );
                let frame =
                    Frame { pc: text("pc").into(), place: wanted.place.as_ref().map(|_| place) };
                assert_eq!(&frame, wanted, "`{}`", self.build);
                assert_ne!(text("found_by"), "scan", "`{}`", self.build);
            }
        }
    }

    fn gdb(&self, arguments: &[&str]) -> String {
        let settings = [
            "set debug-file-directory /nonexistent",
            "set debuginfod enabled off",
            "set auto-load off",
        ];
        let settings = settings.into_iter().flat_map(|setting| ["-iex", setting]);
        self.run(Command::new("gdb").args(["-nx", "-batch"]).args(settings).args(arguments))
    }

    fn run(&self, command: &mut Command) -> String {
        let output = command.current_dir(self.folder.path()).output();
        let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        assert!(
            output.status.success(),
            "{command:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    }
}

/// The file's own name, and the function's last word: tools spell qualifiers and templates differently.
fn place(file: &str, line: u64, function: &str) -> (String, u64, String) {
    let mut depth = 0;
    let function = function.replace("operator()", "call").replace("operator<", "less");
    let outside_brackets = function.chars().filter(|character| {
        depth += i32::from("<([".contains(*character)) - i32::from(">)]".contains(*character));
        depth == 0 && !">)]".contains(*character)
    });
    let name: String = outside_brackets.collect();
    let word = name.rsplit("::").next().unwrap().split([' ', '.']).next().unwrap();
    (file.rsplit('/').next().unwrap().into(), line, word.replace("MAIN__", "sweep"))
}
