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
    let mut add = |index: u16, version| {
        entries += 1;
        ensure!(entries <= MOST_VERSIONS, "it has over {MOST_VERSIONS} symbol versions");
        versions.insert(index & VERSYM_VERSION, version);
        Ok(())
    };

    let (bytes, header) = alone(elf, SHT_GNU_VERDEF)?;
    if let Some(table) = VerdefSection::parse(bytes, &header, elf.layout.machine.goblin())? {
        for entry in table.iter().filter(|entry| entry.vd_flags & VER_FLG_BASE == 0) {
            // Names after the first are those of the version's parents.
            if let Some(first) = entry.iter().next() {
                add(
                    entry.vd_ndx,
                    Version { name: text(first.vda_name), needed_from: None, weak: false },
                )?;
            }
        }
    }

    let (bytes, header) = alone(elf, SHT_GNU_VERNEED)?;
    if let Some(table) = VerneedSection::parse(bytes, &header, elf.layout.machine.goblin())? {
        for library in table.iter() {
            for entry in library.iter() {
                let (name, needed_from) = (text(entry.vna_name), Some(text(library.vn_file)));
                add(
                    entry.vna_other,
                    Version { name, needed_from, weak: entry.vna_flags & VER_FLG_WEAK != 0 },
                )?;
            }
        }
    }
    Ok(versions)
}

/// A section as a file that holds nothing else, with its header: goblin's parsers want both.
fn alone(elf: &Elf, kind: u32) -> Result<(&'static [u8], Vec<SectionHeader>)> {
    Ok(match elf.headers().find(|section| section.sh_type == kind) {
        Some(section) => {
            (table(elf, section)?, vec![SectionHeader { sh_offset: 0, ..section.clone() }])
        }
        None => Default::default(),
    })
}
