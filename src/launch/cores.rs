//! Finds the cores that appear while a command runs, where `core_pattern` puts them (core(5)).

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const PATTERN: &str = "/proc/sys/kernel/core_pattern";
const MOST_ENTRIES: usize = 1 << 20;

/// Files are compared with how they were, since a file server's clock need not agree with ours.
pub struct CoreFolders {
    /// Each with how the names of cores begin there.
    places: Vec<(PathBuf, String)>,
    before: BTreeSet<(SystemTime, PathBuf)>,
}

impl CoreFolders {
    pub fn note() -> CoreFolders {
        let pattern = fs::read_to_string(PATTERN).unwrap_or_default();
        let mut places = vec![(PathBuf::new(), "core".into())];
        places.extend(place_of(pattern.trim_end()));
        let before = list(&places);
        CoreFolders { places, before }
    }

    /// Oldest first. Only their names suggest that they are cores.
    pub fn new_files(&self) -> Vec<PathBuf> {
        list(&self.places).difference(&self.before).map(|(_, path)| path.clone()).collect()
    }
}

/// `None` where a program collects them.
fn place_of(pattern: &str) -> Option<(PathBuf, String)> {
    let path = Path::new(Some(pattern).filter(|pattern| !pattern.starts_with(['|', '@']))?);
    let start = path.file_name()?.to_str()?.split('%').next()?;
    let folder = path.parent()?.to_str()?.replace("%u", &nix::unistd::getuid().to_string());
    Some((folder.replace("%h", &crate::live::host_name()).into(), start.into()))
}

fn list(places: &[(PathBuf, String)]) -> BTreeSet<(SystemTime, PathBuf)> {
    let mut files = BTreeSet::new();
    for (folder, start) in places {
        let entries = fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
        for entry in entries.take(MOST_ENTRIES) {
            let name = entry.file_name();
            let text = name.to_string_lossy();
            if (text.starts_with(start) || text.ends_with(".core"))
                && let Some(file) = entry.metadata().ok().filter(fs::Metadata::is_file)
            {
                files.insert((
                    file.modified().unwrap_or(SystemTime::UNIX_EPOCH),
                    folder.join(&name),
                ));
            }
        }
    }
    files
}
