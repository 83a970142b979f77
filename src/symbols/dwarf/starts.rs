//! Inflates the line and abbreviation tables only as far as the units in use need them. Most
//! stacks pass through the C library's first units alone.

use std::sync::{Mutex, PoisonError};

use gimli::{AttributeValue, EndianSlice, Reader, RunTimeEndian, SectionId};

use super::sections::{self, DebugBytes, Dwarf};
use crate::elf::{Elf, Inflater};

pub const SECTIONS: [SectionId; 2] = [SectionId::DebugLine, SectionId::DebugAbbrev];
/// A unit or a line table opens with its length, in at most this many bytes.
pub const LENGTH_BYTES: usize = 12;
/// A table of abbreviations gives no length. Few are longer than this.
const ABBREVIATION_BYTES: usize = 32 << 10;
const MARGIN: f64 = 1.25;
/// An unfinished number, so that a table which is cut short does not parse.
const CUT_MARK: u8 = 0xff;

pub struct Starts {
    lines: Start,
    abbreviations: Start,
}

/// A compressed section, and the latest copy of its start.
struct Start(Mutex<(Inflater, &'static [u8])>, RunTimeEndian);

impl Starts {
    /// `None` unless the sections are compressed.
    pub fn of(elf: &Elf) -> Option<Starts> {
        let [lines, abbreviations] = SECTIONS.map(|id| {
            let inflater = elf.inflater(elf.section(id.name())?)??;
            Some(Start(Mutex::new((inflater, &[])), elf.layout.machine.gimli()))
        });
        Some(Starts { lines: lines?, abbreviations: abbreviations? })
    }

    /// Inflates this share of each and some more, since they grow only roughly as the units do.
    pub fn prepare(&self, share: f64) {
        for Start(state, _) in [&self.lines, &self.abbreviations] {
            let inflater = &mut state.lock().unwrap_or_else(PoisonError::into_inner).0;
            inflater.prefix((inflater.size() as f64 * (share * MARGIN).min(1.0)) as usize);
        }
    }

    /// The DWARF of one unit. `None` if it takes the whole sections to tell.
    pub fn dwarf(&self, elf: &Elf, unit: &'static [u8]) -> Option<Dwarf> {
        let mut dwarf = sections::with_units(elf, unit, &SECTIONS);
        let header = dwarf.units().next().ok()??;
        let end = header.debug_abbrev_offset().0.checked_add(ABBREVIATION_BYTES)?;
        dwarf.debug_abbrev = self.abbreviations.up_to(end)?.into();
        let abbreviations = header.abbreviations(&dwarf.debug_abbrev).ok()?;
        let root = header.entry(&abbreviations, header.root_offset()).ok()?;
        let AttributeValue::DebugLineRef(table) = root.attr_value(gimli::DW_AT_stmt_list)? else {
            return None;
        };
        let head = self.lines.up_to(table.0.checked_add(LENGTH_BYTES)?)?;
        dwarf.debug_line = self.lines.up_to(end_of(head.slice(), table.0, self.lines.1)?)?.into();
        Some(dwarf)
    }
}

impl Start {
    /// The copies at least double, so that together they are at most twice the section.
    fn up_to(&self, end: usize) -> Option<DebugBytes> {
        let (inflater, copy) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if copy.len() <= end.min(inflater.size()) {
            let length = end.max(2 * copy.len()).min(inflater.size());
            *copy = [inflater.prefix(length)?, &[CUT_MARK]].concat().leak();
        }
        Some(EndianSlice::new(copy, self.1))
    }
}

/// Where the unit or the line table at this offset ends.
pub fn end_of(bytes: &[u8], offset: usize, endian: RunTimeEndian) -> Option<usize> {
    let (length, format) =
        EndianSlice::new(bytes.get(offset..)?, endian).read_initial_length().ok()?;
    offset.checked_add(length)?.checked_add(format.initial_length_size().into())
}
