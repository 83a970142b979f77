//! Reads `/proc/PID/maps`, and finds a way to each file of code even if its name is gone.

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashSet;

use super::procfs::Task;
use crate::target::{Access, MappedFile, Mapping};

const DELETED: &str = " (deleted)";

pub fn read(task: Task) -> Vec<Mapping> {
    let mut mappings = parse(&task.text("maps").unwrap_or_default());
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
fn parse(text: &str) -> Vec<Mapping> {
    let lines: Vec<(Mapping, u64, &str)> = text.lines().filter_map(line).collect();
    let is_code = |mapping: &Mapping| mapping.access.is_some_and(|access| access.execute);
    let with_code: HashSet<&str> = lines
        .iter()
        .filter(|(mapping, _, path)| is_code(mapping) && path.starts_with('/'))
        .map(|(.., path)| *path)
        .collect();
    let mut previous: Arc<str> = Arc::default();
    let named = lines.into_iter().map(|(mapping, offset, path)| {
        let file = with_code.contains(path).then(|| {
            if *previous != *path {
                previous = path.into();
            }
            MappedFile { path: Arc::clone(&previous), offset, stored_at: None }
        });
        Mapping { file, ..mapping }
    });
    named.collect()
}

/// `start-end access offset device inode path`
fn line(text: &str) -> Option<(Mapping, u64, &str)> {
    let number = |text| u64::from_str_radix(text, 16).ok();
    let mut fields = text.splitn(6, ' ');
    let (start, end) = fields.next()?.split_once('-')?;
    let (letters, offset) = (fields.next()?, number(fields.next()?)?);
    let has = |letter| letters.contains(letter);
    let access = Some(Access { read: has('r'), write: has('w'), execute: has('x') });
    let mapping = Mapping { start: number(start)?, end: number(end)?, access, file: None };
    Some((mapping, offset, fields.nth(2).unwrap_or_default().trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_files_with_code_keep_their_names() {
        let mappings = parse(
            "1000-2000 r--p 00000000 08:01 12     /opt/my app (deleted)\n\
             2000-3000 r-xp 00001000 08:01 12     /opt/my app (deleted)\n\
             3000-4000 rw-s 00000000 00:05 99     /dev/infiniband/uverbs0\n\
             4000-5000 rw-p 00000000 00:00 0 \n",
        );
        let names = mappings.iter().map(|mapping| mapping.file.as_ref().map(|file| &*file.path));
        let program = Some("/opt/my app (deleted)");
        assert_eq!(Vec::from_iter(names), [program, program, None, None]);
    }
}
