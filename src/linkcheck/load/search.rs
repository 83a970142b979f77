//! Looks for one library through the lists of folders that ld.so(8) gives.

use std::cell::Cell;
use std::iter::successors;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use foldhash::HashSet;

use super::image::{Loaded, Problem};
use super::request::Request;
use super::system::{self, Cache};
use crate::elf::{Elf, Machine, Sysroot};
use crate::linkcheck::dynamic::{abi, tables};

/// Room for a large Spack build, with hundreds of libraries and as many folders in each RPATH.
const MOST_PLACES_TRIED: usize = 1_000_000;
const MOST_FOLDERS: usize = 4096;

/// Linux opens no longer path.
const PATH_MAX: usize = libc::PATH_MAX as usize;

/// How many missing libraries get a second search, for a hint.
const MOST_HINTS: usize = 16;

pub struct Found {
    /// As the loader would have it, before links are followed.
    pub path: PathBuf,
    pub elf: Elf,
    pub found_by: &'static str,
}

/// A folder or a file in it, with the name of the list that holds it.
type Place = (PathBuf, &'static str);

pub struct LibraryFinder {
    pub root: Sysroot,
    machine: Machine,
    library_path: Vec<Place>,
    cache: Option<Cache>,
    configured: Vec<PathBuf>,
    defaults: Vec<PathBuf>,
    places_tried: Cell<usize>,
    hints: Cell<usize>,
}

impl LibraryFinder {
    pub fn new(
        root: Sysroot,
        machine: Machine,
        request: &Request,
        ld_library_path: &str,
        origin: &Path,
    ) -> LibraryFinder {
        let triplet = abi::triplet(machine);
        let word_size = if machine.word_bytes == 8 { "lib64" } else { "lib32" };
        let defaults = [&format!("lib/{triplet}"), word_size, "lib"];
        let defaults = defaults.iter().flat_map(|lib| [format!("/{lib}"), format!("/usr/{lib}")]);
        let mut search = LibraryFinder {
            machine,
            library_path: listed(&request.lib_paths, "--lib-path").collect(),
            cache: system::cache(&root, !machine.big_endian),
            configured: system::configured_folders(&root),
            defaults: defaults.map(|folder| root.place(folder)).collect(),
            places_tried: Cell::default(),
            hints: Cell::default(),
            root,
        };
        let from_environment =
            search.list(&ld_library_path.replace(';', ":"), origin, "LD_LIBRARY_PATH");
        search.library_path.extend(from_environment);
        search
    }

    /// A loader that is installed apart from the system, as by Nix or EESSI, has its own folder
    /// built in as its default.
    pub fn use_loader(&mut self, loader: &Path) {
        let real = loader.canonicalize().unwrap_or_else(|_| loader.into());
        let defaults = Vec::from_iter(self.defaults.iter().flat_map(|it| it.canonicalize()));
        if let Some(folder) = real.parent().filter(|folder| !defaults.iter().any(|it| it == folder))
        {
            self.defaults.insert(0, folder.into());
        }
    }

    /// The places on this machine that a path with `$ORIGIN`, `$LIB` or `$PLATFORM` may stand for.
    pub fn expand(&self, path: &str, origin: &Path) -> Vec<PathBuf> {
        let path = substitute(path, "PLATFORM", &abi::platform(self.machine));
        // `$LIB` is built into the loader, and differs between distributions.
        let word_size = if self.machine.word_bytes == 8 { "lib64" } else { "lib" };
        let mut paths = [&format!("lib/{}", abi::triplet(self.machine)), word_size]
            .map(|lib| substitute(&path, "LIB", lib))
            .to_vec();
        paths.dedup();
        let place = |path: &String| {
            let expanded = substitute(path, "ORIGIN", &origin.to_string_lossy());
            if path.starts_with('/') { self.root.place(expanded) } else { expanded.into() }
        };
        paths.retain(|path| path.len() < PATH_MAX);
        paths.iter().map(place).filter(|path| path.as_os_str().len() < PATH_MAX).collect()
    }

    /// Finds what `objects[parent]` asks for by a name without a slash.
    pub fn find(
        &self,
        name: &str,
        objects: &[Loaded],
        parent: usize,
    ) -> Result<Result<Found, Problem>> {
        let folders = self.folders(objects, parent)?;
        let mut places: Vec<_> = self.places_in(&folders, name).collect();
        let shuns_defaults = objects[parent].object.shuns_default_folders;
        let cached = self.cache.as_ref().and_then(|cache| cache.get(name)).into_iter().flatten();
        let is_default = |path: &Path| self.defaults.iter().any(|folder| path.starts_with(folder));
        let cached = cached.map(|path| (self.root.place(path), "ld.so.cache"));
        places.extend(cached.filter(|(path, _)| !shuns_defaults || !is_default(path)));
        // A copied sysroot often lacks the cache, which `ldconfig` would make from these folders.
        let configured = listed(&self.configured, "ld.so.conf").filter(|_| self.cache.is_none());
        let defaults = listed(&self.defaults, "default folder").filter(|_| !shuns_defaults);
        let system: Vec<_> = configured.chain(defaults).collect();
        places.extend(self.places_in(&system, name));

        Ok(match self.first_of(places)? {
            Err(Problem::Missing { .. }) => {
                Err(self.hint(name, objects, &[folders, system].concat()))
            }
            outcome => outcome,
        })
    }

    /// The loader passes over a file for another CPU, and gives up at one that is not ELF.
    pub fn first_of(&self, places: Vec<Place>) -> Result<Result<Found, Problem>> {
        let mut problem = Problem::Missing { unsearched: None, similar: None };
        for (path, found_by) in places {
            self.count_tries(1)?;
            let Some(real_path) = self.root.follow(&path) else { continue };
            match tables::open(&real_path) {
                Ok(elf) if elf.layout.machine == self.machine => {
                    return Ok(Ok(Found { path, elf, found_by }));
                }
                Ok(elf) if matches!(problem, Problem::Missing { .. }) => {
                    problem = Problem::Foreign { path: real_path, machine: elf.layout.machine };
                }
                Ok(_) => {}
                Err(error) if is_forbidden(&error) => {
                    let reason = "this user may not read it".into();
                    problem = Problem::Unusable { path: real_path, reason };
                }
                Err(error) => {
                    let reason = error.to_string();
                    return Ok(Err(Problem::Unusable { path: real_path, reason }));
                }
            }
        }
        Ok(Err(problem))
    }

    /// RPATH is inherited from each object that led here; RUNPATH serves its own object alone.
    fn folders(&self, objects: &[Loaded], parent: usize) -> Result<Vec<Place>> {
        let asking = &objects[parent];
        let mut folders = Vec::new();
        if asking.object.runpath.is_none() {
            for loaded in successors(Some(asking), |loaded| objects.get(loaded.parent?)) {
                folders.extend(self.existing(&loaded.object.rpath, loaded, "RPATH")?);
                folders.retain(first_mention());
                let fit = folders.len() <= MOST_FOLDERS;
                ensure!(fit, "its RPATHs name over {MOST_FOLDERS} folders");
            }
        }
        folders.extend(self.library_path.iter().cloned());
        folders.extend(self.existing(&asking.object.runpath, asking, "RUNPATH")?);
        Ok(folders)
    }

    fn existing(
        &self,
        list: &Option<String>,
        owner: &Loaded,
        kind: &'static str,
    ) -> Result<Vec<Place>> {
        let mut folders = self.list(list.as_deref().unwrap_or_default(), &owner.origin, kind);
        ensure!(folders.len() <= MOST_FOLDERS, "a run path names over {MOST_FOLDERS} folders");
        self.count_tries(folders.len())?;
        folders.retain(|(folder, _)| self.exists(folder));
        Ok(folders)
    }

    /// An empty item in a list stands for the working directory.
    fn list(&self, list: &str, origin: &Path, kind: &'static str) -> Vec<Place> {
        let items = list.split(':').filter(|_| !list.is_empty());
        let folders =
            items.flat_map(|item| self.expand(if item.is_empty() { "." } else { item }, origin));
        folders.map(|folder| (folder, kind)).take(MOST_FOLDERS + 1).collect()
    }

    /// The loader prefers `glibc-hwcaps`; here it is the fallback, since the CPU is not known.
    fn places_in(&self, folders: &[Place], name: &str) -> impl Iterator<Item = Place> {
        folders.iter().flat_map(move |(folder, kind)| {
            let tuned = folder.join("glibc-hwcaps");
            let levels = if self.exists(&tuned) { abi::cpu_levels(self.machine) } else { &[] };
            let tuned = levels.iter().map(move |level| tuned.join(level).join(name));
            [folder.join(name)].into_iter().chain(tuned).map(|path| (path, *kind))
        })
    }

    fn exists(&self, folder: &Path) -> bool {
        self.root.follow(folder).is_some()
    }

    fn count_tries(&self, count: usize) -> Result<()> {
        self.places_tried.set(self.places_tried.get() + count);
        ensure!(
            self.places_tried.get() <= MOST_PLACES_TRIED,
            "its libraries have over {MOST_PLACES_TRIED} places to be looked for in"
        );
        Ok(())
    }

    /// Looks where the loader does not: beside the other libraries, and in folders newer than the cache.
    fn hint(&self, name: &str, objects: &[Loaded], searched: &[Place]) -> Problem {
        self.hints.set(self.hints.get() + 1);
        if self.hints.get() > MOST_HINTS {
            return Problem::Missing { unsearched: None, similar: None };
        }
        let Loaded { object, origin, .. } = &objects[0];
        let own = self.list(object.runpath.as_deref().unwrap_or_default(), origin, "RUNPATH");
        let beside = objects.iter().map(|loaded| &loaded.origin);
        let others = own.iter().map(|(folder, _)| folder).chain(beside).chain(&self.configured);
        let unsearched = others
            .filter_map(|folder| self.root.follow(&folder.join(name)))
            .find(|path| tables::open(path).is_ok_and(|elf| elf.layout.machine == self.machine));
        let mut folders =
            Vec::from_iter(searched.iter().cloned().chain(listed(&self.configured, "")));
        folders.retain(first_mention());
        let similar =
            folders.iter().find_map(|(folder, _)| other_version(&self.root.follow(folder)?, name));
        Problem::Missing { unsearched, similar }
    }
}

fn listed(folders: &[PathBuf], kind: &'static str) -> impl Iterator<Item = Place> {
    folders.iter().map(move |folder| (folder.clone(), kind))
}

fn first_mention() -> impl FnMut(&Place) -> bool {
    let mut seen = HashSet::default();
    move |(folder, _)| seen.insert(folder.clone())
}

/// `libhdf5.so.200` for `libhdf5.so.103`.
fn other_version(folder: &Path, name: &str) -> Option<PathBuf> {
    let stem = format!("{}.so.", name.split_once(".so")?.0);
    let names =
        folder.read_dir().ok()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let versions = names.filter(|other| other.starts_with(&stem) && other != name);
    Some(folder.join(versions.min_by_key(|name| (name.len(), name.clone()))?))
}

fn substitute(path: &str, token: &str, value: &str) -> String {
    path.replace(&format!("${{{token}}}"), value).replace(&format!("${token}"), value)
}

fn is_forbidden(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied)
}
