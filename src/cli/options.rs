//! The flags that the commands share, and the steps before and after each analysis.

use std::borrow::Cow;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::gate::{self, Gate};
use super::messages;
use super::output::Output;
use crate::elf::Sysroot;
use crate::evidence::{Report, Role};
use crate::inspect::Shown;
use crate::job::Analyser;
use crate::report::Single;
use crate::rules::{self, RuleSet};
use crate::symbols::{Binaries, SearchPaths};

/// Login nodes are shared, so the default leaves most of a large one alone.
const MOST_DEFAULT_WORKERS: usize = 8;

#[derive(clap::Args)]
pub struct Shared {
    #[command(flatten)]
    pub symbols: Symbols,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub gate: Gate,
    #[command(flatten)]
    pub site: Site,
    /// List every finding that was dropped or outranked, and by what
    #[arg(long)]
    pub why: bool,
    /// Use at most N threads [default: the CPUs at hand, up to 8]
    #[arg(long, value_name = "N")]
    pub workers: Option<NonZeroUsize>,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Finding symbols")]
pub struct Symbols {
    /// The program; its folder is searched for libraries too
    #[arg(long, value_name = "FILE")]
    pub exe: Option<PathBuf>,
    /// A copy of the file system of the machine that the job ran on
    #[arg(long, value_name = "DIR")]
    pub sysroot: Option<PathBuf>,
    /// A folder of programs and libraries (repeatable, or a list with colons)
    #[arg(long, value_name = "DIR", value_delimiter = ':')]
    pub lib_path: Vec<PathBuf>,
    /// A folder of separate debug files (repeatable)
    #[arg(long, value_name = "DIR", value_delimiter = ':')]
    pub debug_dir: Vec<PathBuf>,
    /// Look under NEW for sources that were built under OLD (repeatable)
    #[arg(long, value_name = "OLD=NEW", value_parser = source_map)]
    pub source_map: Vec<(PathBuf, PathBuf)>,
    /// Show the arguments in a crashed thread, or in a running process; they can hold secrets
    #[arg(long)]
    pub args: bool,
    /// Show the arguments and locals of the program's own frames; they can hold secrets
    #[arg(long)]
    pub locals: bool,
}

fn source_map(text: &str) -> Result<(PathBuf, PathBuf), &'static str> {
    text.split_once('=').map(|(old, new)| (old.into(), new.into())).ok_or("write it as OLD=NEW")
}

impl Symbols {
    pub fn shown(&self) -> Shown {
        Shown { arguments: self.args, locals: self.locals }
    }

    /// A mistyped path would otherwise show only as frames without names.
    pub fn search(&self) -> Result<SearchPaths> {
        if let Some(exe) = &self.exe {
            crate::input::open_regular(exe)
                .with_context(|| format!("cannot read --exe {}", exe.display()))?;
        }
        if let Some(sysroot) = &self.sysroot {
            sysroot
                .read_dir()
                .with_context(|| format!("cannot read --sysroot {}", sysroot.display()))?;
        }
        for folder in self.lib_path.iter().chain(&self.debug_dir).filter(|folder| !folder.exists())
        {
            messages::say(&format!("warning: {} does not exist", folder.display()));
        }
        Ok(SearchPaths {
            exe: self.exe.clone(),
            sysroot: Sysroot(self.sysroot.clone()),
            lib_paths: self.lib_path.clone(),
            debug_dirs: self.debug_dir.clone(),
            source_maps: self.source_map.clone(),
            ..SearchPaths::default()
        })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Analysis")]
pub struct Site {
    /// Add the rule files in DIR, after those that HPCDIAG_RULES lists (repeatable)
    #[arg(long = "rules", value_name = "DIR", global = true)]
    pub folders: Vec<PathBuf>,
}

impl Site {
    pub fn load(&self) -> Result<RuleSet> {
        let variable = std::env::var_os("HPCDIAG_RULES").unwrap_or_default();
        let listed = std::env::split_paths(&variable).filter(|path| !path.as_os_str().is_empty());
        let paths: Vec<PathBuf> = listed.chain(self.folders.iter().cloned()).collect();
        for path in
            paths.iter().filter(|path| rules::rule_files(path).is_ok_and(|it| it.is_empty()))
        {
            messages::say(&format!("warning: {} holds no .toml file", path.display()));
        }
        rules::load(&paths)
    }
}

pub fn start_workers(asked: Option<NonZeroUsize>) -> Result<()> {
    let at_hand =
        || std::thread::available_parallelism().map_or(1, usize::from).min(MOST_DEFAULT_WORKERS);
    let count = asked.map_or_else(at_hand, usize::from);
    rayon::ThreadPoolBuilder::new()
        .num_threads(count)
        .use_current_thread()
        .stack_size(8 << 20)
        .build_global()
        .with_context(|| format!("cannot start {count} threads; try --workers 1"))
}

impl Shared {
    /// Starts the workers, loads the rules, and finds mistakes in the flags before any long work.
    pub fn start(&self, inputs: &[PathBuf]) -> Result<RuleSet> {
        self.check_output(inputs.iter())?;
        self.load_rules()
    }

    pub fn load_rules(&self) -> Result<RuleSet> {
        start_workers(self.workers)?;
        let rules = self.site.load()?;
        self.gate.check(&rules)?;
        Ok(rules)
    }

    pub fn check_output<'a>(
        &'a self,
        inputs: impl Iterator<Item = &'a PathBuf> + Clone,
    ) -> Result<()> {
        self.output.check(inputs.chain(&self.symbols.exe))
    }

    /// A core's program is looked for among `programs` too.
    pub fn analyser<'a>(&self, rules: &'a RuleSet, programs: Vec<PathBuf>) -> Result<Analyser<'a>> {
        let binaries = Binaries::new(SearchPaths { programs, ..self.symbols.search()? });
        let mut analyser = Analyser::new(rules, binaries, self.symbols.shown());
        analyser.asked.has_exe = self.symbols.exe.is_some();
        analyser.asked.why = self.why;
        Ok(analyser)
    }

    /// Writes one job's report and its warnings, and gives the exit status.
    pub fn finish(&self, report: &Report, rules: &RuleSet) -> Result<ExitCode> {
        self.output.write(&Single { report: Cow::Borrowed(report), rules })?;
        messages::warnings(&report.evidence.warnings, self.output.all);
        let mut causes = report.diagnoses.iter().filter(|diagnosis| diagnosis.role == Role::Cause);
        let has_failed = causes.any(|cause| self.gate.trips(cause, true, "never"));
        Ok(gate::status(has_failed || self.gate.trips_on_doubt(report)))
    }
}
