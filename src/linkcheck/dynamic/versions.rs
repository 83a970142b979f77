//! The symbol versions that a file defines and needs (`.gnu.version_d` and `.gnu.version_r`).

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use goblin::elf::section_header::{SHT_GNU_VERDEF, SHT_GNU_VERNEED};
use goblin::elf::symver::{VER_FLG_BASE, VER_FLG_WEAK, VERSYM_VERSION};
use goblin::elf::{SectionHeader, VerdefSection, VerneedSection};

use super::tables::{name_at, table};
use crate::elf::Elf;

const MOST_VERSIONS: usize = 4096;

pub struct Version {
    pub name: String,
    /// The library that must define it, or `None` for a version that this file defines.
    pub needed_from: Option<String>,
    /// The loader does without it.
    pub weak: bool,
}

/// By the index that `.gnu.version` gives each symbol. The base version stands for none, and is left out.
pub fn read(elf: &Elf, strings: &[u8]) -> Result<BTreeMap<u16, Version>> {
    let text = |offset| String::from_utf8_lossy(name_at(strings, offset)).into_owned();
    let mut versions = BTreeMap::new();
    let mut entries = 0;
    let mut add = |index: u16, name, library: Option<usize>, weak| {
        entries += 1;
        ensure!(entries <= MOST_VERSIONS, "it has over {MOST_VERSIONS} symbol versions");
        let version = Version { name: text(name), needed_from: library.map(text), weak };
        versions.insert(index & VERSYM_VERSION, version);
        Ok(())
    };

    let (bytes, header) = alone(elf, SHT_GNU_VERDEF)?;
    if let Some(table) = VerdefSection::parse(bytes, &header, elf.layout.machine.goblin())? {
        for entry in table.iter().filter(|entry| entry.vd_flags & VER_FLG_BASE == 0) {
            // Names after the first are those of the version's parents.
            if let Some(first) = entry.iter().next() {
                add(entry.vd_ndx, first.vda_name, None, false)?;
            }
        }
    }

    let (bytes, header) = alone(elf, SHT_GNU_VERNEED)?;
    if let Some(table) = VerneedSection::parse(bytes, &header, elf.layout.machine.goblin())? {
        for library in table.iter() {
            for entry in library.iter() {
                let weak = entry.vna_flags & VER_FLG_WEAK != 0;
                add(entry.vna_other, entry.vna_name, Some(library.vn_file), weak)?;
            }
        }
    }
    Ok(versions)
}

/// A section as a file that holds nothing else, with its header: goblin's parsers want both.
fn alone(elf: &Elf, kind: u32) -> Result<(&'static [u8], Vec<SectionHeader>)> {
    let Some(section) = elf.of_kind(kind).next() else { return Ok(Default::default()) };
    let header = SectionHeader { sh_offset: 0, ..section.header.clone() };
    Ok((table(elf, &section.header)?, vec![header]))
}
