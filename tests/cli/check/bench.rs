//! A folder in which to build small programs, check them, and run them to see what really happens.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::run::{Outcome, folder_with, hpcdiag, parsed, root_cause};

pub struct Bench(TempDir);

impl Bench {
    pub fn with(sources: &[(&str, &str)]) -> Bench {
        Bench(folder_with(sources))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    /// Runs `cc` on arguments that are separated by blanks, to make `output`.
    pub fn cc(&self, output: &str, arguments: &str) -> &Bench {
        std::fs::create_dir_all(self.path(output).parent().unwrap()).unwrap();
        let mut cc = Command::new("cc");
        cc.current_dir(self.folder()).args(["-o", output, "-Wl,--no-as-needed"]);
        let outcome = Outcome::from(cc.args(arguments.split_whitespace()).output().unwrap());
        assert_eq!(outcome.code, Some(0), "cc {arguments}: {}", outcome.stderr);
        self
    }

    /// A shared library whose soname is its file name.
    pub fn library(&self, output: &str, arguments: &str) -> &Bench {
        let soname = output.rsplit('/').next().unwrap();
        self.cc(output, &format!("-shared -fPIC -Wl,-soname,{soname} {arguments}"))
    }

    /// What the real loader makes of `./program`.
    pub fn run_program(&self) -> Outcome {
        let mut program = Command::new(self.path("program"));
        program.current_dir(self.folder()).env_clear().output().unwrap().into()
    }

    pub fn check(&self, arguments: &str) -> Checked {
        self.check_with(&[], arguments)
    }

    pub fn check_with(&self, variables: &[(&str, &str)], arguments: &str) -> Checked {
        let mut command = hpcdiag(self.folder(), &["check", "--format", "json"]);
        command
            .env_remove("LD_LIBRARY_PATH")
            .env_remove("LD_PRELOAD")
            .envs(variables.iter().copied());
        let outcome = Outcome::from(command.args(arguments.split_whitespace()).output().unwrap());
        assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
        Checked(parsed(&outcome.stdout))
    }
}

pub struct Checked(pub Value);

impl Checked {
    pub fn rules(&self) -> Vec<&str> {
        let diagnoses = self.0["diagnoses"].as_array().unwrap().iter();
        diagnoses.map(|diagnosis| diagnosis["rule"].as_str().unwrap()).collect()
    }

    pub fn cause(&self) -> &Value {
        root_cause(&self.0)
    }

    /// A text of the first diagnosis, such as its `title`.
    pub fn says(&self, key: &str) -> &str {
        self.0["diagnoses"][0][key].as_str().unwrap()
    }

    pub fn warns(&self, code: &str) -> bool {
        self.0["warnings"].as_array().unwrap().iter().any(|warning| warning["code"] == code)
    }

    /// The list of folders by which the library at the end of this path was found.
    pub fn found_by(&self, path: &str) -> Option<&str> {
        let facts = self.0["facts"].as_array().unwrap().iter();
        let mut loaded =
            facts.filter(|fact| fact["name"] == "loaded-library").map(|fact| &fact["values"]);
        loaded.find(|values| values["path"].as_str().unwrap().ends_with(path))?["found_by"].as_str()
    }
}
