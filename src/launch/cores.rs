//! Finds cores where `core_pattern` puts them (core(5)), and those that appear while a command runs.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const PATTERN: &str = "/proc/sys/kernel/core_pattern";
const MOST_ENTRIES: usize = 1 << 20;

/// Folders, each with how the names of cores begin there. They are relative to a process's own.
pub struct CorePlaces(Vec<(PathBuf, String)>);

impl CorePlaces {
    pub fn here() -> CorePlaces {
        CorePlaces::of(&fs::read_to_string(PATTERN).unwrap_or_default())
    }

    fn of(pattern: &str) -> CorePlaces {
        let mut places = vec![(PathBuf::new(), "core".into())];
        places.extend(place_of(pattern.trim_end()));
        CorePlaces(places)
    }

    /// A folder that all processes share needs only one look.
    pub fn drop_shared(&mut self) {
        self.0.retain(|(folder, _)| folder.is_relative());
    }

    /// Of a process that worked in `home`, with their times. Only their names suggest that they are cores.
    pub fn files(&self, home: &Path) -> BTreeSet<(SystemTime, PathBuf)> {
        let mut files = BTreeSet::new();
        for (folder, start) in &self.0 {
            let folder = home.join(folder);
            let entries =
                fs::read_dir(Path::new(".").join(&folder)).into_iter().flatten().flatten();
            for entry in entries.take(MOST_ENTRIES) {
                let name = entry.file_name();
                let text = name.to_string_lossy();
                if (text.starts_with(start) || text.ends_with(".core"))
                    && let Some(file) = entry.metadata().ok().filter(fs::Metadata::is_file)
                {
                    let written = file.modified().unwrap_or(SystemTime::UNIX_EPOCH);
                    files.insert((written, folder.join(&name)));
                }
            }
        }
        files
    }
}

/// Files are compared with how they were, since a file server's clock need not agree with ours.
pub struct CoreFolders {
    places: CorePlaces,
    before: BTreeSet<(SystemTime, PathBuf)>,
}

impl CoreFolders {
    pub fn note() -> CoreFolders {
        let places = CorePlaces::here();
        CoreFolders { before: places.files(Path::new("")), places }
    }

    /// Oldest first.
    pub fn new_files(&self) -> Vec<PathBuf> {
        let now = self.places.files(Path::new(""));
        now.difference(&self.before).map(|(_, path)| path.clone()).collect()
    }
}

/// `None` where a program collects them.
fn place_of(pattern: &str) -> Option<(PathBuf, String)> {
    let path = Path::new(Some(pattern).filter(|pattern| !pattern.starts_with(['|', '@']))?);
    let start = path.file_name()?.to_str()?.split('%').next()?;
    let folder = path.parent()?.to_str()?.replace("%u", &nix::unistd::getuid().to_string());
    Some((folder.replace("%h", &crate::live::host_name()).into(), start.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_are_found_where_the_pattern_leads_and_a_shared_folder_is_read_once() {
        let top = tempfile::tempdir().unwrap();
        let (home, dumps) = (top.path().join("run"), top.path().join(".dumps"));
        for (folder, names) in [(&home, ["core.7", "sim.7"]), (&dumps, ["sim.8", "notes"])] {
            fs::create_dir(folder).unwrap();
            names.iter().for_each(|name| fs::write(folder.join(name), "").unwrap());
        }
        let names = |places: &CorePlaces| {
            let files = places.files(&home).into_iter();
            BTreeSet::from_iter(files.map(|(_, path)| path.file_name().unwrap().to_owned()))
        };
        let mut beside = CorePlaces::of("../.dumps/sim.%p\n");
        let mut shared = CorePlaces::of(&format!("{}/sim.%p\n", dumps.display()));
        assert!(names(&shared).iter().eq(["core.7", "sim.8"]));
        beside.drop_shared();
        shared.drop_shared();
        assert!(names(&beside).iter().eq(["core.7", "sim.8"]));
        assert!(names(&shared).iter().eq(["core.7"]));
    }
}
