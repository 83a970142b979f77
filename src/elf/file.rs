//! The sections of one ELF file, inflated when they are first asked for.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use goblin::elf::SectionHeader;
use goblin::elf::compression_header::{CompressionHeader, ELFCOMPRESS_ZLIB};
use goblin::elf::section_header::{SHF_COMPRESSED, SHN_XINDEX, SHT_NOBITS, SHT_NOTE};

use super::inflater::Inflater;
use super::layout::{self, Layout, slice};
use super::mapped;
use crate::input::open_regular;

/// A linked file has under a hundred.
const MOST_SECTIONS: usize = 1 << 16;
const LONGEST_SECTION_NAME: usize = 64;

pub struct Elf {
    /// Empty for an image that was read from a process.
    pub path: PathBuf,
    pub bytes: &'static [u8],
    pub layout: Layout,
    sections: Vec<Section>,
}

pub struct Section {
    pub header: SectionHeader,
    name: &'static [u8],
    content: OnceLock<Option<&'static [u8]>>,
}

impl Elf {
    pub fn open(path: &Path) -> io::Result<Elf> {
        let file = open_regular(path)?;
        let mut magic = Vec::new();
        (&file).take(4).read_to_end(&mut magic)?;
        match &magic[..] {
            b"\x7fELF" => {}
            [] => return Err(io::Error::other("it is empty")),
            [b'#', b'!', ..] => return Err(io::Error::other("it is a script, not an ELF file")),
            _ => return Err(io::Error::other("it is not an ELF file")),
        }
        let elf = Elf::parse(mapped::map(&file)?, path);
        elf.ok_or_else(|| io::Error::other("its ELF headers are cut short or damaged"))
    }

    pub fn parse(bytes: &'static [u8], path: &Path) -> Option<Elf> {
        let layout = Layout::parse(bytes)?;
        let sections = sections(bytes, &layout).unwrap_or_default();
        let mut elf = Elf { path: path.into(), bytes, layout, sections };
        // A debug file's program headers are those of its program, and may not fit its own content.
        let in_sections = elf.of_kind(SHT_NOTE).find_map(|note| {
            layout::build_id(elf.stored(note)?, note.header.sh_addralign, elf.layout.machine)
        });
        elf.layout.build_id = in_sections.or(elf.layout.build_id.take());
        Some(elf)
    }

    /// Old toolchains mark a compressed `.debug_x` by naming it `.zdebug_x`.
    pub fn section(&self, name: &str) -> Option<&Section> {
        let is_named = |section: &&Section| match section.name {
            [b'.', b'z', rest @ ..] if rest.starts_with(b"debug") => {
                name.as_bytes().get(1..) == Some(rest)
            }
            own => own == name.as_bytes(),
        };
        self.sections.iter().find(is_named).filter(|section| section.header.sh_type != SHT_NOBITS)
    }

    pub fn section_at(&self, index: usize) -> Option<&Section> {
        self.sections.get(index)
    }

    pub fn headers(&self) -> impl Iterator<Item = &SectionHeader> {
        self.sections.iter().map(|section| &section.header)
    }

    pub fn of_kind(&self, kind: u32) -> impl Iterator<Item = &Section> {
        self.sections.iter().filter(move |section| section.header.sh_type == kind)
    }

    pub fn data(&self, name: &str) -> Option<&'static [u8]> {
        self.content(self.section(name)?)
    }

    pub fn content(&self, section: &Section) -> Option<&'static [u8]> {
        *section.content.get_or_init(|| match self.inflater(section) {
            Some(inflater) => inflater?.finish(),
            None => self.stored(section),
        })
    }

    /// A debug file keeps the headers of code and data, but not their content.
    pub fn is_debug_only(&self) -> bool {
        self.of_kind(SHT_NOBITS).any(|section| section.name == b".text")
    }

    /// The rest of the segment that the linker placed at `address`.
    pub fn loaded(&self, address: u64) -> Option<&'static [u8]> {
        let load = self.layout.load_at(address).filter(|_| !self.is_debug_only())?;
        let within = address.wrapping_sub(load.p_vaddr);
        slice(self.bytes, load.p_offset.checked_add(within)?, load.p_filesz.checked_sub(within)?)
    }

    /// What keeps part of the file from being read, as far as it has been asked for.
    pub fn damage(&self) -> Option<String> {
        let failed = self.sections.iter().find(|section| section.content.get() == Some(&None));
        let header = goblin::elf::Elf::parse_header(self.bytes).ok();
        if mapped::shrank(self.bytes) {
            Some("it shrank while it was being read".into())
        } else if let Some(section) = failed {
            Some(format!("its section {} is damaged or too large", section.name.escape_ascii()))
        } else {
            let is_file = !self.path.as_os_str().is_empty();
            (is_file && self.sections.is_empty() && header?.e_shoff != 0)
                .then(|| "its section headers are cut off or damaged".into())
        }
    }

    fn stored(&self, section: &Section) -> Option<&'static [u8]> {
        slice(self.bytes, section.header.sh_offset, section.header.sh_size)
    }

    /// `None` if the section is stored as it is; `Some(None)` if it cannot be inflated.
    pub fn inflater(&self, section: &Section) -> Option<Option<Inflater>> {
        let ctx = self.layout.machine.goblin();
        let is_flagged = section.header.sh_flags & u64::from(SHF_COMPRESSED) != 0;
        (is_flagged || section.name.starts_with(b".zdebug")).then(|| {
            let stored = self.stored(section)?;
            let (format, size, packed) = if is_flagged {
                let header = CompressionHeader::parse(stored, 0, ctx).ok()?;
                (header.ch_type, header.ch_size, stored.get(CompressionHeader::size(ctx)..)?)
            } else {
                let (size, packed) = stored.strip_prefix(b"ZLIB")?.split_first_chunk()?;
                (ELFCOMPRESS_ZLIB, u64::from_be_bytes(*size), packed)
            };
            Inflater::new(format, size, packed)
        })
    }
}

/// The bytes at `offset` in a string table, up to a zero or to `longest`.
pub fn string_at(table: &[u8], offset: usize, longest: usize) -> &[u8] {
    let rest = table.get(offset..).unwrap_or_default();
    let rest = rest.get(..longest).unwrap_or(rest);
    memchr::memchr(0, rest).and_then(|end| rest.get(..end)).unwrap_or(rest)
}

fn sections(bytes: &'static [u8], layout: &Layout) -> Option<Vec<Section>> {
    let header = goblin::elf::Elf::parse_header(bytes).ok()?;
    let (offset, ctx) = (usize::try_from(header.e_shoff).ok()?, layout.machine.goblin());
    // Numbers too large for the file header are in the first section's.
    let first = SectionHeader::parse(bytes, offset, 1, ctx).ok()?.pop()?;
    let count = if header.e_shnum == 0 { first.sh_size as usize } else { header.e_shnum.into() };
    let headers = SectionHeader::parse(bytes, offset, count.clamp(1, MOST_SECTIONS), ctx).ok()?;
    let names = match u32::from(header.e_shstrndx) {
        SHN_XINDEX => headers.get(first.sh_link as usize)?,
        index => headers.get(index as usize)?,
    };
    let names = slice(bytes, names.sh_offset, names.sh_size)?;
    let named = headers.into_iter().map(|header| Section {
        name: string_at(names, header.sh_name, LONGEST_SECTION_NAME),
        header,
        content: OnceLock::new(),
    });
    Some(named.collect())
}
