//! Arguments and exit codes.

use std::path::PathBuf;

use clap::Parser;
use rayon::prelude::*;

use crate::evidence::Evidence;
use crate::input::Input;
use crate::job::Analyser;
use crate::symbols::{Library, Search};

#[derive(Parser)]
struct Arguments {
    files: Vec<PathBuf>,
    #[arg(long)]
    exe: Option<PathBuf>,
    #[arg(long)]
    sysroot: Option<PathBuf>,
    #[arg(long)]
    lib_path: Vec<PathBuf>,
    #[arg(long)]
    debug_dir: Vec<PathBuf>,
    #[arg(long)]
    args: bool,
    #[arg(long)]
    format: Option<String>,
}

pub fn run() -> anyhow::Result<()> {
    let given = Arguments::parse();
    let search = Search {
        exe: given.exe,
        sysroot: given.sysroot,
        lib_paths: given.lib_path,
        debug_dirs: given.debug_dir,
        ..Search::default()
    };
    let analyser = Analyser { library: Library::new(search), arguments: given.args };
    let parts: Vec<_> =
        given.files.par_iter().map(|file| analyser.read(&Input::open(file)?)).collect();
    let mut evidence = Evidence::default();
    for part in parts {
        evidence.absorb(part?);
    }
    let out = std::io::BufWriter::new(std::io::stdout().lock());
    Ok(serde_json::to_writer(out, &analyser.conclude(evidence))?)
}
