//! Reads `/proc/PID/maps`, and finds a way to each file of code even if its name is gone.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use procfs_core::process::{MMPermissions, MMapPath, MemoryMap, MemoryMaps};

use super::procfs::Task;
use crate::target::{Access, MappedFile, Mapping};

const DELETED: &str = " (deleted)";

pub fn read(task: Task) -> Vec<Mapping> {
    let mut mappings = task.parse("maps").map(mappings).unwrap_or_default();
    let (program, has_own_mounts) = (task.link("exe"), task.is_in_other("mnt"));
    for Mapping { start, end, file, .. } in &mut mappings {
        let Some(file) = file.as_mut().filter(|file| file.offset == 0) else { continue };
        file.stored_at = way_to(&file.path, program.as_deref(), has_own_mounts, (*start, *end))
            .map(|name| task.path(&name.to_string_lossy()));
    }
    mappings
}

/// Under the process's folder in /proc. Only root may open `map_files`; for other users the
/// module is rebuilt from memory.
fn way_to(
    path: &str,
    program: Option<&str>,
    has_own_mounts: bool,
    (start, end): (u64, u64),
) -> Option<PathBuf> {
    match path.ends_with(DELETED) {
        true if program == Some(path) => Some("exe".into()),
        true => Some(format!("map_files/{start:x}-{end:x}").into()),
        false => has_own_mounts.then(|| format!("root{path}").into()),
    }
}

/// Files without code are left nameless, so that nothing reads them: they may be devices, or data
/// on the very file system that hangs.
fn mappings(maps: MemoryMaps) -> Vec<Mapping> {
    let is_code = |map: &&MemoryMap| map.perms.contains(MMPermissions::EXECUTE);
    let with_code: HashMap<&Path, Arc<str>> = (maps.iter().filter(is_code).filter_map(file_of))
        .map(|path| (path, path.to_string_lossy().into()))
        .collect();
    let mapping = |map: &MemoryMap| {
        let [read, write, execute] =
            [MMPermissions::READ, MMPermissions::WRITE, MMPermissions::EXECUTE]
                .map(|permission| map.perms.contains(permission));
        let path = file_of(map).and_then(|path| with_code.get(path)).cloned();
        let file = path.map(|path| MappedFile { path, offset: map.offset, stored_at: None });
        let (start, end) = map.address;
        Mapping { start, end, access: Some(Access { read, write, execute }), file }
    };
    maps.iter().map(mapping).collect()
}

fn file_of(map: &MemoryMap) -> Option<&Path> {
    match &map.pathname {
        MMapPath::Path(path) if path.is_absolute() => Some(path),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_files_with_code_keep_their_names() {
        let text = "1000-2000 r--p 00000000 08:01 12     /opt/my app (deleted)\n\
             2000-3000 r-xp 00001000 08:01 12     /opt/my app (deleted)\n\
             3000-4000 rw-s 00000000 00:05 99     /dev/infiniband/uverbs0\n\
             4000-5000 rw-p 00000000 00:00 0 \n";
        let mappings = mappings(procfs_core::FromRead::from_read(text.as_bytes()).unwrap());
        let names = mappings.iter().map(|mapping| mapping.file.as_ref().map(|file| &*file.path));
        let program = Some("/opt/my app (deleted)");
        assert_eq!(Vec::from_iter(names), [program, program, None, None]);
    }
}
