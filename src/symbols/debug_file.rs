//! Finds the separate files that hold a binary's debug information.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::search::{SearchPaths, usr_variants};
use crate::elf::{Elf, hex, most_inflated, string_at};
use crate::input::Compression;

const LONGEST_PATH: usize = 4096;

/// By build id, then by `.gnu_debuglink`. `recorded` is the path that the process knew it by.
pub fn separate(elf: &Elf, recorded: &Path, search: &SearchPaths) -> Option<Elf> {
    let id = elf.layout.build_id.as_deref();
    let link = debug_link(elf);
    let mut paths = id.map(|id| search.by_build_id(id, true)).unwrap_or_default();
    let own_name = elf.path.file_name().map(|name| Path::new(name).with_added_extension("debug"));
    for name in link.map(|(name, _)| name).into_iter().chain(own_name.as_deref()) {
        let real = elf.path.canonicalize().ok();
        for folder in [&elf.path].into_iter().chain(&real).filter_map(|path| path.parent()) {
            paths.extend([folder.join(name), folder.join(".debug").join(name)]);
        }
        for root in search.debug_roots() {
            let folders = usr_variants(recorded.parent().unwrap_or(recorded));
            let under = |folder: &PathBuf| root.join(folder.strip_prefix("/").unwrap_or(folder));
            paths.extend(folders.iter().map(|folder| under(folder).join(name)));
            paths.push(root.join(name));
        }
    }
    paths.iter().filter_map(|path| Elf::open(path).ok()).find(|debug| match (id, link) {
        (Some(id), _) if debug.layout.build_id.is_some() => {
            debug.layout.build_id.as_deref() == Some(id)
        }
        (_, Some((_, checksum))) => crc32fast::hash(debug.bytes) == checksum,
        _ => false,
    })
}

/// The name in `.gnu_debuglink`, and the checksum after its padding.
pub fn debug_link(elf: &Elf) -> Option<(&'static Path, u32)> {
    let link = elf.data(".gnu_debuglink")?;
    let name = string_at(link, 0, LONGEST_PATH);
    let checksum = elf.layout.machine.int_at(link, (name.len() + 1).next_multiple_of(4))?;
    Some((Path::new(OsStr::from_bytes(name)), checksum as u32))
}

/// The file into which dwz moved what several debug files had in common. The error is its name.
pub fn supplement(debug: &Elf, search: &SearchPaths) -> Option<Result<Elf, PathBuf>> {
    let (name, id) = supplement_link(debug)?;
    let name = Path::new(OsStr::from_bytes(name));
    let mut paths = id.as_deref().map(|id| search.by_build_id(id, true)).unwrap_or_default();
    let real = debug.path.canonicalize().unwrap_or_else(|_| debug.path.clone());
    paths.push(if name.is_absolute() { search.on_target(name) } else { real.with_file_name(name) });
    let in_tree = name.strip_prefix("/usr/lib/debug").ok();
    let short = name.file_name().map(Path::new);
    for root in search.debug_roots().iter().map(PathBuf::as_path).chain(real.parent()) {
        paths.extend(in_tree.into_iter().chain(short).map(|name| root.join(name)));
    }
    let own_id = |file: &Elf| file.layout.build_id.clone().or_else(|| supplement_link(file)?.1);
    let found =
        paths.iter().filter_map(|path| Elf::open(path).ok()).find(|file| own_id(file) == id);
    Some(found.ok_or_else(|| name.into()))
}

/// `.gnu_debugaltlink` is a name and a build id. DWARF 5's `.debug_sup` (7.3.6) puts a version and
/// a flag before the name, and a length before the id.
fn supplement_link(elf: &Elf) -> Option<(&'static [u8], Option<String>)> {
    let (link, gap) = match elf.data(".gnu_debugaltlink") {
        Some(link) => (link, 1),
        None => (elf.data(".debug_sup")?.get(3..)?, 2),
    };
    let name = string_at(link, 0, LONGEST_PATH);
    Some((name, link.get(name.len() + gap..).and_then(hex)))
}

/// `.gnu_debugdata`: an xz-compressed ELF file with the symbols that stripping removed.
pub fn embedded(elf: &Elf) -> Option<Elf> {
    let packed = elf.data(".gnu_debugdata")?;
    let mut bytes = Vec::new();
    let stream = Compression::Xz.decoder(packed).ok()?;
    stream.take(most_inflated(packed)).read_to_end(&mut bytes).ok()?;
    Elf::parse(bytes.leak(), &elf.path)
}
