//! Hands an ELF file's debug sections to gimli.

use std::convert::Infallible;

use gimli::{EndianSlice, RunTimeEndian, SectionId};

use crate::symbols::elf::Elf;

pub type Reader = EndianSlice<'static, RunTimeEndian>;
pub type Dwarf = gimli::Dwarf<Reader>;
pub type UnitRef<'a> = gimli::UnitRef<'a, Reader>;

/// All that names and lines need, the largest first. The others are never inflated for them.
pub const NEEDED: [SectionId; 10] = [
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugStr,
    SectionId::DebugAbbrev,
    SectionId::DebugRngLists,
    SectionId::DebugRanges,
    SectionId::DebugAranges,
    SectionId::DebugLineStr,
    SectionId::DebugStrOffsets,
    SectionId::DebugAddr,
];

/// Empty if the section is missing or has no name.
pub fn reader(elf: &Elf, name: Option<&str>) -> Reader {
    EndianSlice::new(
        name.and_then(|name| elf.data(name)).unwrap_or_default(),
        elf.layout.machine.gimli(),
    )
}

pub fn load(mut section: impl FnMut(SectionId) -> Reader) -> Dwarf {
    let Ok(dwarf) = Dwarf::load(|id| Ok::<_, Infallible>(section(id)));
    dwarf
}

pub fn needed(elf: &Elf, id: SectionId) -> Reader {
    reader(elf, NEEDED.contains(&id).then(|| id.name()))
}
