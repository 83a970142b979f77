//! `hpcdiag completions` and `hpcdiag manual`: files that are made from the command line's definition.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;

use super::output::print;

pub const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  source <(hpcdiag completions bash)
  hpcdiag completions fish > ~/.config/fish/completions/hpcdiag.fish";

pub const MANUAL_EXAMPLES: &str = "\
Examples:
  hpcdiag manual ~/.local/share/man/man1";

#[derive(clap::Args)]
pub struct Completions {
    /// The shell to write the script for
    shell: Shell,
}

#[derive(clap::Args)]
pub struct Manual {
    /// Where the pages go; it is made if need be
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn completions(wanted: Completions, mut definition: Command) -> Result<ExitCode> {
    // The generator panics on a failed write, so it does not get the real stream.
    let mut script = Vec::new();
    clap_complete::generate(wanted.shell, &mut definition, "hpcdiag", &mut script);
    print(&mut io::stdout(), |out| Ok(out.write_all(&script)?))?;
    Ok(ExitCode::SUCCESS)
}

pub fn manual(Manual { folder }: Manual, definition: Command) -> Result<ExitCode> {
    std::fs::create_dir_all(&folder)
        .and_then(|()| clap_mangen::generate_to(definition, &folder))
        .with_context(|| format!("cannot write the man pages to {}", folder.display()))?;
    Ok(ExitCode::SUCCESS)
}
