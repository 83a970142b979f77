//! Takes the tables of an ELF file as the loader would, and says why one cannot be had.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use goblin::elf::section_header::{SHF_ALLOC, SHT_REL, SHT_RELA};
use goblin::elf::{Reloc, RelocSection, SectionHeader};

use crate::elf::{Elf, slice, string_at};

/// The most that is read of one table, or of one file's code.
pub const LARGEST_TABLE: u64 = 64 << 20;

/// Longer names are compared by this prefix, so that a table cannot cost the square of its size.
const LONGEST_NAME: usize = 4096;

/// The loader needs every segment whole.
pub fn open(path: &Path) -> Result<Elf> {
    let elf = Elf::open(path)?;
    for load in elf.layout.loads().filter(|load| load.p_filesz > 0) {
        part(&elf, load.p_offset, load.p_filesz)?;
    }
    Ok(elf)
}

pub fn part(elf: &Elf, offset: u64, size: u64) -> Result<&'static [u8]> {
    slice(elf.bytes, offset, size).with_context(|| {
        format!("it is cut short or damaged: part of it lies past its {} bytes", elf.bytes.len())
    })
}

pub fn table(elf: &Elf, section: &SectionHeader) -> Result<&'static [u8]> {
    let bytes = part(elf, section.sh_offset, section.sh_size)?;
    ensure!(section.sh_size <= LARGEST_TABLE, "a table in it is over {} MiB", LARGEST_TABLE >> 20);
    Ok(bytes)
}

/// Visits each relocation that the loader applies, with the address of the table that holds it.
pub fn relocations(elf: &Elf, mut visit: impl FnMut(Reloc, u64)) -> Result<()> {
    let mut total = 0u64;
    let is_loaded = |section: &&SectionHeader| section.sh_flags & u64::from(SHF_ALLOC) != 0;
    for section in elf.headers().filter(is_loaded) {
        if matches!(section.sh_type, SHT_REL | SHT_RELA) {
            total = total.saturating_add(section.sh_size);
            ensure!(total <= LARGEST_TABLE, "its relocations are over {} MiB", LARGEST_TABLE >> 20);
            let (bytes, has_addends) = (table(elf, section)?, section.sh_type == SHT_RELA);
            let layout = elf.layout.machine.goblin();
            for relocation in &RelocSection::parse(bytes, 0, bytes.len(), has_addends, layout)? {
                visit(relocation, section.sh_addr);
            }
        }
    }
    Ok(())
}

/// The string that starts at an offset in a string table; empty if there is none.
pub fn name_at(strings: &[u8], offset: usize) -> &[u8] {
    string_at(strings, offset, LONGEST_NAME)
}
