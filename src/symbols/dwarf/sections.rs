//! Hands an ELF file's debug sections to gimli.

use std::convert::Infallible;

use gimli::{EndianSlice, RunTimeEndian, SectionId};

use crate::elf::Elf;

pub type DebugBytes = EndianSlice<'static, RunTimeEndian>;
pub type Dwarf = gimli::Dwarf<DebugBytes>;
pub type UnitRef<'a> = gimli::UnitRef<'a, DebugBytes>;

/// What a unit refers to for names and lines, the largest first. No other section is inflated for them.
pub const NEEDED: [SectionId; 8] = [
    SectionId::DebugLine,
    SectionId::DebugStr,
    SectionId::DebugAbbrev,
    SectionId::DebugRngLists,
    SectionId::DebugRanges,
    SectionId::DebugLineStr,
    SectionId::DebugStrOffsets,
    SectionId::DebugAddr,
];

/// Empty if the section is missing or has no name.
pub fn reader(elf: &Elf, name: Option<&str>) -> DebugBytes {
    EndianSlice::new(
        name.and_then(|name| elf.data(name)).unwrap_or_default(),
        elf.layout.machine.gimli(),
    )
}

pub fn load(mut section: impl FnMut(SectionId) -> DebugBytes) -> Dwarf {
    let Ok(dwarf) = Dwarf::load(|id| Ok::<_, Infallible>(section(id)));
    dwarf
}

/// The DWARF of `elf`, with `units` in the place of its `.debug_info`.
pub fn with_units(elf: &Elf, units: &'static [u8], left_out: &[SectionId]) -> Dwarf {
    load(|id| match id {
        SectionId::DebugInfo => EndianSlice::new(units, elf.layout.machine.gimli()),
        id => reader(elf, (NEEDED.contains(&id) && !left_out.contains(&id)).then(|| id.name())),
    })
}
