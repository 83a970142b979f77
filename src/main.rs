//! hpcdiag: says what failed first in an HPC job, why, on what evidence, and what to do.

mod cli;
mod corefile;
mod evidence;
mod input;
mod inspect;
mod job;
mod linkcheck;
mod names;
mod symbols;
mod target;
mod text;
mod unwind;

fn main() -> anyhow::Result<()> {
    cli::run()
}
