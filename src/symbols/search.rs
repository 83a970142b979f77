//! The places where binaries and debug files may be.

use std::env;
use std::path::{Path, PathBuf};

use crate::elf::Sysroot;

const SYSTEM_DEBUG_DIR: &str = "/usr/lib/debug";

/// Where to look for binaries, debug files and sources.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct SearchPaths {
    pub exe: Option<PathBuf>,
    pub sysroot: Sysroot,
    pub lib_paths: Vec<PathBuf>,
    pub debug_dirs: Vec<PathBuf>,
    /// Programs and libraries that a batch came with, matched by build id whatever their names.
    pub programs: Vec<PathBuf>,
    /// Prefixes of recorded source paths, and what to put in their place.
    pub source_maps: Vec<(PathBuf, PathBuf)>,
}

impl SearchPaths {
    /// Where the user's own options lead for a binary that a process knew as `recorded`.
    pub(super) fn given_paths(&self, recorded: &Path, beside: Option<&Path>) -> Vec<PathBuf> {
        let folders = self.exe.as_deref().and_then(Path::parent).into_iter().chain(beside);
        let in_folders = |name| folders.clone().map(move |folder| folder.join(name));
        let mut paths = Vec::from_iter(recorded.file_name().into_iter().flat_map(in_folders));
        paths.extend(usr_variants(recorded).iter().filter_map(|path| self.sysroot.inside(path)));
        for name in shorter_names(recorded) {
            paths.extend(self.lib_paths.iter().map(|folder| folder.join(name)));
            paths.extend(folders.clone().map(|folder| folder.join(name)));
        }
        paths
    }

    /// `recorded` under `--sysroot` if there is one, and else on this host.
    pub(super) fn on_target(&self, recorded: &Path) -> PathBuf {
        self.sysroot.inside(recorded).unwrap_or_else(|| recorded.into())
    }

    pub(super) fn debug_roots(&self) -> Vec<PathBuf> {
        let system = Path::new(SYSTEM_DEBUG_DIR);
        let roots = self.debug_dirs.iter().cloned().chain(self.sysroot.inside(system));
        roots.chain([system.into()]).collect()
    }

    /// In the build-id trees and the debuginfod client's cache.
    pub(super) fn by_build_id(&self, id: &str, is_debug: bool) -> Vec<PathBuf> {
        let (suffix, cached) = if is_debug { (".debug", "debuginfo") } else { ("", "executable") };
        let Some((head, tail)) = id.split_at_checked(2) else { return Vec::new() };
        let in_tree = format!(".build-id/{head}/{tail}{suffix}");
        let trees = self.debug_roots().into_iter().map(|root| root.join(&in_tree));
        trees.chain(debuginfod_caches().map(|cache| cache.join(id).join(cached))).collect()
    }

    /// `recorded` after each `--source-map` that fits it.
    pub(super) fn mapped_sources(&self, recorded: &Path) -> impl Iterator<Item = PathBuf> {
        self.source_maps
            .iter()
            .filter_map(move |(old, new)| Some(new.join(recorded.strip_prefix(old).ok()?)))
    }
}

/// `/lib` and `/usr/lib` are one folder on some systems and two on others.
pub(super) fn usr_variants(path: &Path) -> Vec<PathBuf> {
    let other = match (path.strip_prefix("/usr"), path.strip_prefix("/")) {
        (Ok(rest), _) => Some(Path::new("/").join(rest)),
        (_, Ok(rest)) => Some(Path::new("/usr").join(rest)),
        _ => None,
    };
    [path.into()].into_iter().chain(other).collect()
}

/// The kernel records `libz.so.1.2.13`, while people copy it as `libz.so.1`.
fn shorter_names(path: &Path) -> impl Iterator<Item = &str> {
    std::iter::successors(path.file_name().and_then(|name| name.to_str()), |name| {
        name.rsplit_once('.').map(|(head, _)| head).filter(|head| head.contains(".so"))
    })
    .take(4)
}

/// As debuginfod-client-config(7) gives them.
fn debuginfod_caches() -> impl Iterator<Item = PathBuf> {
    let places = [
        ("DEBUGINFOD_CACHE_PATH", ""),
        ("XDG_CACHE_HOME", "debuginfod_client"),
        ("HOME", ".cache/debuginfod_client"),
        ("HOME", ".debuginfod_client_cache"),
    ];
    places.into_iter().filter_map(|(name, rest)| Some(Path::new(&env::var_os(name)?).join(rest)))
}
