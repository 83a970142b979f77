//! `hpcdiag check EXE`: what the loader would make of a program, without running it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::gate::Gate;
use super::options::{Shared, Site, Symbols};
use super::output::Output;
use crate::job::programs;
use crate::launch;
use crate::linkcheck::Request;

pub const EXAMPLES: &str = "\
Examples:
  hpcdiag check ./solver
  hpcdiag check ./solver --preload libtrace.so --dlopen ./plugin.so
  hpcdiag check ./solver --sysroot /mnt/node-image
  hpcdiag check ./solver --fail-on any && srun ./solver

LD_LIBRARY_PATH and LD_PRELOAD count as they would for the program, except with --sysroot.";

#[derive(clap::Args)]
pub struct Arguments {
    /// The program, or a shared library; a bare name is looked for here, and then on PATH
    #[arg(value_name = "EXE")]
    program: PathBuf,
    /// A library to preload, as LD_PRELOAD would (repeatable, or a list with colons)
    #[arg(long, value_name = "LIB", value_delimiter = ':')]
    preload: Vec<String>,
    /// A library that the program opens while it runs (repeatable)
    #[arg(long, value_name = "LIB")]
    dlopen: Vec<String>,
    /// A copy of the file system of the machine that the program is to run on
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,
    /// A folder to search before LD_LIBRARY_PATH (repeatable, or a list with colons)
    #[arg(long, value_name = "DIR", value_delimiter = ':')]
    lib_path: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    gate: Gate,
    #[command(flatten)]
    site: Site,
    /// Use at most N threads [default: the CPUs at hand, up to 8]
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroUsize>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { program, preload, dlopen, sysroot, lib_path, output, gate, site, workers } =
        arguments;
    let variable = |name| std::env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
    let is_a_name = program.file_name() == Some(program.as_os_str()) && !program.is_file();
    // PATH is this machine's.
    let found = (is_a_name && sysroot.is_none()).then(|| launch::on_path(&program)).flatten();
    let request = Request {
        program: found.unwrap_or(program),
        preloads: preload,
        plugins: dlopen,
        lib_paths: lib_path.clone(),
        sysroot: sysroot.clone(),
        ld_library_path: variable("LD_LIBRARY_PATH"),
        ld_preload: variable("LD_PRELOAD"),
    };
    let symbols = Symbols { sysroot, lib_path, ..Symbols::default() };
    let mut shared = Shared { symbols, output, gate, site, why: false, workers };
    let libraries = request.preloads.iter().chain(&request.plugins).map(PathBuf::from);
    let rules = shared.start(&libraries.chain([request.program.clone()]).collect::<Vec<_>>())?;
    let analyser = shared.analyser(&rules, Vec::new())?;
    let report = programs::check(&analyser, &request)?;
    // Where nothing fails, the risks are the whole answer, so they are given in full.
    shared.output.all |= report.root_cause().is_none();
    shared.finish(&report, &rules)
}
