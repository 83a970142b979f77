//! What the first page of an ELF file says, whether it is read from the file or from a process.

use data_encoding::HEXLOWER;
use goblin::elf::note::{NT_GNU_BUILD_ID, NoteDataIterator};
use goblin::elf::program_header::{PT_LOAD, PT_NOTE};
use goblin::elf::{Elf, ProgramHeader, header};

use super::machine::Machine;

/// Linkers write about a dozen.
const MOST_SEGMENTS: u16 = 512;
/// SHA-256 is the longest in use.
const LONGEST_BUILD_ID: usize = 64;

#[derive(Clone, Debug)]
pub struct Layout {
    pub machine: Machine,
    /// It runs only at the addresses that it was linked for.
    pub is_fixed: bool,
    /// It is a program or a shared library.
    pub is_loadable: bool,
    pub entry: u64,
    pub segments: Vec<ProgramHeader>,
    /// Lower-case hexadecimal.
    pub build_id: Option<String>,
}

impl Layout {
    /// `bytes` are the start of the file, or all of it.
    pub fn parse(bytes: &[u8]) -> Option<Layout> {
        let header = Elf::parse_header(bytes).ok()?;
        let machine = Machine::of(&header);
        let (offset, count) = (usize::try_from(header.e_phoff).ok()?, header.e_phnum);
        let count = usize::from(count.min(MOST_SEGMENTS));
        let segments = ProgramHeader::parse(bytes, offset, count, machine.goblin()).ok()?;
        let build_id =
            segments.iter().filter(|segment| segment.p_type == PT_NOTE).find_map(|note| {
                build_id(slice(bytes, note.p_offset, note.p_filesz)?, note.p_align, machine)
            });
        let is_fixed = header.e_type == header::ET_EXEC;
        let is_loadable = is_fixed || header.e_type == header::ET_DYN;
        Some(Layout { machine, is_fixed, is_loadable, entry: header.e_entry, segments, build_id })
    }

    pub fn segment(&self, kind: u32) -> Option<&ProgramHeader> {
        self.segments.iter().find(|segment| segment.p_type == kind)
    }

    pub fn loads(&self) -> impl Iterator<Item = &ProgramHeader> {
        self.segments.iter().filter(|segment| segment.p_type == PT_LOAD)
    }

    pub fn load_at(&self, address: u64) -> Option<&ProgramHeader> {
        self.loads().find(|load| address.wrapping_sub(load.p_vaddr) < load.p_memsz)
    }

    /// The linker's address for the start of the file: 0, unless the program is fixed or prelinked.
    pub fn first_address(&self) -> u64 {
        self.loads().next().map_or(0, |load| load.p_vaddr.saturating_sub(load.p_offset))
    }

    /// How much address space it takes.
    pub fn span(&self) -> u64 {
        let end = self.loads().map(|load| load.p_vaddr.saturating_add(load.p_memsz)).max();
        end.unwrap_or_default().saturating_sub(self.first_address())
    }

    /// Whether both could be one build. Stripping a file changes none of this.
    pub fn has_shape_of(&self, other: &Layout) -> bool {
        let shape = |load: &ProgramHeader| (load.p_vaddr, load.p_memsz);
        self.entry == other.entry && self.loads().map(shape).eq(other.loads().map(shape))
    }
}

pub fn slice(bytes: &[u8], offset: u64, length: u64) -> Option<&[u8]> {
    bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(length).ok()?)
}

pub fn build_id(notes: &[u8], alignment: u64, machine: Machine) -> Option<String> {
    let ctx = (if alignment == 8 { 8 } else { 4 }, machine.goblin());
    let mut notes =
        NoteDataIterator { data: notes, size: notes.len(), offset: 0, ctx }.map_while(Result::ok);
    let note = notes.find(|note| note.n_type == NT_GNU_BUILD_ID && note.name == "GNU")?;
    hex(note.desc)
}

/// `None` for bytes that cannot be a build id.
pub fn hex(id: &[u8]) -> Option<String> {
    (2..=LONGEST_BUILD_ID).contains(&id.len()).then(|| HEXLOWER.encode(id))
}
