//! The ELF header and program headers of a core, which say where its notes and memory are.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use goblin::elf::program_header::{PT_LOAD, PT_NOTE};
use goblin::elf::{Elf, ProgramHeader};

use super::store::Store;
use crate::elf::Machine;
use crate::target::{Access, Memory};

const HEADER_BYTES: usize = 64;
/// `e_phnum` for this many segments or more.
const PN_XNUM: usize = 0xffff;
/// Some sites raise `vm.max_map_count` to a million.
const MOST_SEGMENTS: usize = 2 << 20;
const MOST_NOTE_SEGMENTS: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub start: u64,
    pub end: u64,
    pub access: Access,
    /// Where its content is in the core.
    pub offset: u64,
    /// How much of it was written. Unchanged parts of files are not.
    pub saved: u64,
}

pub struct Segments {
    pub machine: Machine,
    pub notes: Vec<Range<u64>>,
    /// In order of address.
    pub loads: Vec<Segment>,
    /// How long the file is when it is whole.
    pub full_length: u64,
}

impl Segments {
    pub fn read(store: &Store) -> Result<Segments> {
        let header = Elf::parse_header(&store.bytes(0, HEADER_BYTES)).ok();
        let header = header.context("its ELF header is cut off or damaged")?;
        let machine = Machine::of(&header);
        let size = ProgramHeader::size(machine.goblin());
        let table = |count: usize| {
            let bytes = store.bytes(header.e_phoff, count * size);
            ProgramHeader::parse(&bytes, 0, bytes.len() / size, machine.goblin())
                .unwrap_or_default()
        };
        let mut headers = table(header.e_phnum.into());
        if headers.len() == PN_XNUM {
            // The true count is at the file's end, which may be lost; but the table runs up to the data.
            let filled = headers.iter().filter(|header| header.p_filesz > 0);
            let data = filled.map(|header| header.p_offset).min();
            let count = data.unwrap_or_default().saturating_sub(header.e_phoff) / size as u64;
            ensure!(count <= MOST_SEGMENTS as u64, "it has more than {MOST_SEGMENTS} segments");
            headers = table(count as usize);
        }
        ensure!(!headers.is_empty(), "its program headers are cut off or damaged");

        let extent = |header: &ProgramHeader| {
            header.p_offset..header.p_offset.saturating_add(header.p_filesz)
        };
        let of_kind = |kind| headers.iter().filter(move |header| header.p_type == kind);
        let mut loads: Vec<Segment> = of_kind(PT_LOAD).filter_map(Segment::new).collect();
        loads.sort_by_key(|segment| segment.start);
        let notes: Vec<_> = of_kind(PT_NOTE).take(MOST_NOTE_SEGMENTS).map(extent).collect();
        let stored = loads.iter().filter(|segment| segment.saved > 0).map(Segment::stored);
        let full_length =
            stored.chain(notes.clone()).map(|range| range.end).max().unwrap_or_default();
        Ok(Segments { machine, notes, loads, full_length })
    }

    pub fn at(&self, address: u64) -> Option<&Segment> {
        let after = self.loads.partition_point(|segment| segment.start <= address);
        self.loads.get(after.checked_sub(1)?).filter(|segment| address < segment.end)
    }

    /// `gcore` writes the notes after the memory; the kernel, before.
    pub fn has_notes_last(&self) -> bool {
        let first_note = self.notes.first().map_or(0, |note| note.start);
        self.loads.iter().any(|segment| segment.saved > 0 && segment.offset < first_note)
    }
}

impl Segment {
    fn new(header: &ProgramHeader) -> Option<Segment> {
        let saved = header.p_filesz.min(header.p_memsz);
        header.p_offset.checked_add(saved)?;
        (header.p_memsz > 0).then(|| Segment {
            start: header.p_vaddr,
            end: header.p_vaddr.saturating_add(header.p_memsz),
            access: Access {
                read: header.is_read(),
                write: header.is_write(),
                execute: header.is_executable(),
            },
            offset: header.p_offset,
            saved,
        })
    }

    pub fn stored(&self) -> Range<u64> {
        self.offset..self.offset + self.saved
    }

    /// Where the core has up to `length` bytes from `address`.
    pub fn stored_from(&self, address: u64, length: u64) -> Range<u64> {
        let within = address.saturating_sub(self.start).min(self.saved);
        self.offset + within..self.offset + within.saturating_add(length).min(self.saved)
    }
}
