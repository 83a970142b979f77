//! The loader's own files in `/etc`: `ld.so.cache`, `ld.so.conf` and `ld.so.preload`.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use wildmatch::WildMatch;

use crate::elf::Sysroot;
use crate::input::open_regular;

const LARGEST_CACHE: u64 = 8 << 20;
const LARGEST_CONF_FILE: u64 = 64 << 10;
const MOST_CONF_FILES: usize = 256;
const MOST_FOLDERS: usize = 1024;
const MOST_CACHE_ENTRIES: usize = 1 << 16;
const LONGEST_CACHED_PATH: usize = 1024;

// The cache's layout, from glibc's dl-cache.h. Before 2.32 an older table comes first.
const OLD_MAGIC: &[u8] = b"ld.so-1.7.0";
const OLD_COUNT: usize = 12;
const OLD_ENTRIES: usize = 16;
const OLD_ENTRY_BYTES: usize = 12;
const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const COUNT: usize = 20;
const ENTRIES: usize = 48;
const ENTRY_BYTES: usize = 24;
const ENTRY_NAME: usize = 4;
const ENTRY_PATH: usize = 8;
const ENTRY_HWCAP: usize = 16;

/// The paths that `ldconfig` recorded for each name.
pub type Cache = BTreeMap<String, Vec<String>>;

pub fn cache(root: &Sysroot, little_endian: bool) -> Option<Cache> {
    parse_cache(&read(root, &root.place("/etc/ld.so.cache"), LARGEST_CACHE)?, little_endian)
}

fn parse_cache(bytes: &[u8], little_endian: bool) -> Option<Cache> {
    let decode = if little_endian { u32::from_le_bytes } else { u32::from_be_bytes };
    let word = |bytes: &[u8], at: usize| Some(decode(*bytes.get(at..)?.first_chunk()?) as usize);
    let mut table = bytes;
    if bytes.starts_with(OLD_MAGIC) {
        let old = word(bytes, OLD_COUNT)?.checked_mul(OLD_ENTRY_BYTES)?.checked_add(OLD_ENTRIES)?;
        let rest = bytes.get(old..)?;
        table = &rest[memchr::memmem::find(rest, MAGIC)?..];
    }
    let count = word(table, COUNT)
        .filter(|count| table.starts_with(MAGIC) && *count <= MOST_CACHE_ENTRIES)?;
    let text = |entry: &[u8], field| {
        let rest = table.get(word(entry, field)?..)?;
        let length = rest.iter().take(LONGEST_CACHED_PATH).position(|byte| *byte == 0)?;
        Some(String::from_utf8_lossy(&rest[..length]).into_owned())
    };
    let mut entries: Vec<_> = table.get(ENTRIES..)?.chunks_exact(ENTRY_BYTES).take(count).collect();
    // Builds for newer CPUs go last, since the CPU that will run the program is not known.
    entries.sort_by_key(|entry| entry[ENTRY_HWCAP..].iter().any(|byte| *byte != 0));
    let mut cache = Cache::new();
    for entry in entries {
        cache.entry(text(entry, ENTRY_NAME)?).or_default().push(text(entry, ENTRY_PATH)?);
    }
    Some(cache)
}

/// The folders that `ld.so.conf` and the files that it includes name.
pub fn configured_folders(root: &Sysroot) -> Vec<PathBuf> {
    let mut conf = Conf::default();
    conf.read(root, &root.place("/etc/ld.so.conf"));
    conf.folders
}

#[derive(Default)]
struct Conf {
    folders: Vec<PathBuf>,
    files: Vec<PathBuf>,
    patterns: usize,
}

impl Conf {
    fn read(&mut self, root: &Sysroot, path: &Path) {
        if self.files.len() >= MOST_CONF_FILES || self.files.iter().any(|earlier| earlier == path) {
            return;
        }
        self.files.push(path.into());
        for line in lines(root, path) {
            let mut words = line.split_whitespace();
            if words.next() == Some("include") {
                words.for_each(|pattern| self.include(root, path, pattern));
            } else if line.starts_with('/') && self.folders.len() < MOST_FOLDERS {
                self.folders.push(root.place(line));
            }
        }
    }

    /// A relative pattern starts from the file that holds it.
    fn include(&mut self, root: &Sysroot, from: &Path, pattern: &str) {
        self.patterns += 1;
        if self.patterns <= MOST_CONF_FILES {
            let placed = root.place(pattern);
            let pattern =
                if pattern.starts_with('/') { placed } else { from.with_file_name(pattern) };
            matching(root, &pattern).iter().for_each(|file| self.read(root, file));
        }
    }
}

/// The files whose name matches the last part of a path, sorted.
fn matching(root: &Sysroot, pattern: &Path) -> Vec<PathBuf> {
    let wanted = WildMatch::new(&pattern.file_name().unwrap_or_default().to_string_lossy());
    let entries = pattern.parent().and_then(|folder| root.follow(folder)?.read_dir().ok());
    let entries = entries.into_iter().flatten().flatten();
    let matches = entries.filter(|entry| wanted.matches(&entry.file_name().to_string_lossy()));
    let mut files: Vec<_> = matches.map(|entry| entry.path()).collect();
    files.sort();
    files
}

/// What `ld.so.preload` lists, in the syntax of `LD_PRELOAD`.
pub fn preloads(root: &Sysroot) -> String {
    lines(root, &root.place("/etc/ld.so.preload")).join(" ")
}

/// Without comments and empty lines.
fn lines(root: &Sysroot, path: &Path) -> Vec<String> {
    let bytes = read(root, path, LARGEST_CONF_FILE).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.lines().filter_map(|line| line.split('#').next()).map(str::trim);
    lines.filter(|line| !line.is_empty()).map(String::from).collect()
}

fn read(root: &Sysroot, path: &Path, limit: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    open_regular(&root.follow(path)?).ok()?.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A big-endian cache of one name: a build for a newer CPU, then the plain one.
    fn table() -> Vec<u8> {
        let strings = (ENTRIES + 2 * ENTRY_BYTES) as u32;
        let mut bytes = MAGIC.to_vec();
        bytes.extend(2u32.to_be_bytes());
        bytes.resize(ENTRIES, 0);
        for (path, hwcap) in [(strings + 8, 1), (strings + 20, 0)] {
            bytes
                .extend([0, strings, path, 0, 0, hwcap].iter().flat_map(|word| word.to_be_bytes()));
        }
        bytes.extend(b"libx.so\0/v3/libx.so\0/lib/libx.so\0");
        bytes
    }

    #[test]
    fn plain_build_comes_before_one_for_a_newer_cpu() {
        assert_eq!(
            parse_cache(&table(), false).unwrap()["libx.so"],
            ["/lib/libx.so", "/v3/libx.so"]
        );
    }

    #[test]
    fn table_is_found_behind_the_old_format() {
        let old = [OLD_MAGIC, &[0], &1u32.to_be_bytes(), &[0; OLD_ENTRY_BYTES + 4]].concat();
        assert_eq!(parse_cache(&[old, table()].concat(), false), parse_cache(&table(), false));
    }

    #[test]
    fn cache_cut_anywhere_gives_no_path() {
        let whole = table();
        for length in 0..whole.len() {
            assert!(parse_cache(&whole[..length], false).is_none_or(|cache| cache.is_empty()));
        }
    }
}
