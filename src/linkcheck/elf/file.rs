//! Reads an ELF file a table at a time, since a library can be gigabytes of code and debug data.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use goblin::container::Ctx;
use goblin::elf::header::{ELFMAG, header64};
use goblin::elf::program_header::PT_LOAD;
use goblin::elf::section_header::{SHF_ALLOC, SHT_REL, SHT_RELA};
use goblin::elf::{Elf, Header, ProgramHeader, Reloc, RelocSection, SectionHeader};

use super::target::Target;
use crate::input::open_regular;

/// The most that is read of one table, or of one file's code.
pub const LARGEST_TABLE: u64 = 64 << 20;

/// Longer names are compared by this prefix, so that a table cannot cost the square of its size.
const LONGEST_NAME: usize = 4096;

pub struct ElfFile {
    file: File,
    length: u64,
    /// Device and inode, by which the loader knows a file that it has under another name.
    pub identity: (u64, u64),
    pub mode: u32,
    pub header: Header,
    pub layout: Ctx,
    pub segments: Vec<ProgramHeader>,
    /// Empty if they are stripped or damaged; the loader does not need them.
    pub sections: Vec<SectionHeader>,
}

impl ElfFile {
    pub fn open(path: &Path) -> Result<ElfFile> {
        let file = open_regular(path)?;
        let metadata = file.metadata()?;
        let length = metadata.len();
        ensure!(length > 0, "it is empty");
        let mut head = vec![0; length.min(header64::SIZEOF_EHDR as u64) as usize];
        file.read_exact_at(&mut head, 0)?;
        if head.starts_with(b"#!") {
            bail!("it is a script, not an ELF file");
        }
        ensure!(head.starts_with(ELFMAG), "it is not an ELF file");
        let header = Elf::parse_header(&head).ok().context("its ELF header is damaged")?;
        let layout = header.container().and_then(|size| Ok(Ctx::new(size, header.endianness()?)));
        let mut elf = ElfFile {
            file,
            length,
            identity: (metadata.dev(), metadata.ino()),
            mode: metadata.mode(),
            header,
            layout: layout.ok().context("its ELF header is damaged")?,
            segments: Vec::new(),
            sections: Vec::new(),
        };
        elf.segments = elf.read_segments()?;
        elf.sections = elf.read_sections().unwrap_or_default();
        Ok(elf)
    }

    fn read_segments(&self) -> Result<Vec<ProgramHeader>> {
        let count = usize::from(self.header.e_phnum);
        let bytes =
            self.read(self.header.e_phoff, (count * ProgramHeader::size(self.layout)) as u64)?;
        let segments = ProgramHeader::parse(&bytes, 0, count, self.layout)?;
        for segment in segments.iter().filter(|segment| segment.p_type == PT_LOAD) {
            self.ensure_holds(segment.p_offset, segment.p_filesz)?;
        }
        Ok(segments)
    }

    fn read_sections(&self) -> Result<Vec<SectionHeader>> {
        let count = usize::from(self.header.e_shnum);
        let bytes =
            self.read(self.header.e_shoff, (count * SectionHeader::size(self.layout)) as u64)?;
        Ok(SectionHeader::parse_from(&bytes, 0, count, self.layout)?)
    }

    fn ensure_holds(&self, offset: u64, size: u64) -> Result<()> {
        let fits = size == 0 || offset.saturating_add(size) <= self.length;
        ensure!(fits, "it is cut short or damaged: part of it lies past its {} bytes", self.length);
        Ok(())
    }

    pub fn read(&self, offset: u64, size: u64) -> Result<Vec<u8>> {
        self.ensure_holds(offset, size)?;
        ensure!(size <= LARGEST_TABLE, "a table in it is over {} MiB", LARGEST_TABLE >> 20);
        let mut bytes = vec![0; size as usize];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    /// Reads what the loader would find at an address.
    pub fn read_mapped(&self, address: u64, size: u64) -> Result<Vec<u8>> {
        let mut loaded = self.segments.iter().filter(|segment| segment.p_type == PT_LOAD);
        let offset = loaded.find_map(|segment| {
            let within =
                address.checked_sub(segment.p_vaddr).filter(|at| *at < segment.p_filesz)?;
            segment.p_offset.checked_add(within)
        });
        self.read(offset.context("its dynamic section is damaged")?, size)
    }

    pub fn contents(&self, section: &SectionHeader) -> Result<Vec<u8>> {
        self.read(section.sh_offset, section.sh_size)
    }

    pub fn segment(&self, kind: u32) -> Option<&ProgramHeader> {
        self.segments.iter().find(|segment| segment.p_type == kind)
    }

    pub fn section(&self, kind: u32) -> Option<&SectionHeader> {
        self.sections.iter().find(|section| section.sh_type == kind)
    }

    pub fn target(&self) -> Target {
        Target {
            machine: self.header.e_machine,
            is_64: self.layout.is_big(),
            little_endian: self.layout.is_little_endian(),
        }
    }

    /// Visits each relocation that the loader applies, with the address of the table that holds it.
    pub fn relocations(&self, mut visit: impl FnMut(Reloc, u64)) -> Result<()> {
        let mut total = 0u64;
        for table in &self.sections {
            if matches!(table.sh_type, SHT_REL | SHT_RELA)
                && table.sh_flags & u64::from(SHF_ALLOC) != 0
            {
                total = total.saturating_add(table.sh_size);
                ensure!(
                    total <= LARGEST_TABLE,
                    "its relocations are over {} MiB",
                    LARGEST_TABLE >> 20
                );
                let bytes = self.contents(table)?;
                let has_addends = table.sh_type == SHT_RELA;
                for relocation in
                    &RelocSection::parse(&bytes, 0, bytes.len(), has_addends, self.layout)?
                {
                    visit(relocation, table.sh_addr);
                }
            }
        }
        Ok(())
    }
}

/// The string that starts at an offset in a string table; empty if there is none.
pub fn name_at(strings: &[u8], offset: usize) -> &[u8] {
    string_at(strings.get(..offset.saturating_add(LONGEST_NAME)).unwrap_or(strings), offset)
}

/// Like [`name_at`], at any length.
pub fn string_at(strings: &[u8], offset: usize) -> &[u8] {
    let rest = strings.get(offset..).unwrap_or_default();
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}
