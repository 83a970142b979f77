//! A program or a shared library, as its dynamic section describes it.

use anyhow::{Context, Result, ensure};
use goblin::elf::dynamic::{
    DF_1_NODEFLIB, DF_1_NOW, DF_BIND_NOW, DF_SYMBOLIC, DT_BIND_NOW, DT_FLAGS, DT_FLAGS_1,
    DT_JMPREL, DT_NEEDED, DT_RPATH, DT_RUNPATH, DT_SONAME, DT_STRSZ, DT_STRTAB, DT_SYMBOLIC,
};
use goblin::elf::program_header::{PT_DYNAMIC, PT_GNU_RELRO, PT_INTERP};
use goblin::elf::{Dyn, Dynamic, ProgramHeader};

use super::symbols::Symbols;
use super::tables::{name_at, part};
use crate::elf::{Elf, slice, string_at};
use crate::evidence::Citation;

/// Names the library that holds a filter's real definitions; it is loaded like a needed one.
const DT_FILTER: u64 = 0x7fff_ffff;

const LARGEST_DYNAMIC_SECTION: u64 = 64 << 10;
const LONGEST_SEARCH_PATH: usize = 256 << 10;
const MOST_SEGMENTS: usize = 256;

pub struct Object {
    pub elf: Elf,
    pub interpreter: Option<String>,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// Void if there is a `runpath`.
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    /// Linked with `-Bsymbolic`: it looks for symbols in itself first.
    pub symbolic: bool,
    /// Linked with `-z nodefaultlib`.
    pub shuns_default_folders: bool,
    pub symbols: Symbols,
    /// Why `symbols` is empty, though the file may load well.
    pub unread: Option<String>,
}

impl Object {
    pub fn read(elf: Elf) -> Result<Object> {
        ensure!(elf.layout.is_loadable, "it is not a program or a shared library");
        ensure!(elf.layout.segments.len() <= MOST_SEGMENTS, "it has over {MOST_SEGMENTS} segments");
        let segment = |kind| {
            let segment = elf.layout.segment(kind);
            segment.map(|segment| part(&elf, segment.p_offset, segment.p_filesz)).transpose()
        };
        let (interpreter, dynamic) = (segment(PT_INTERP)?, segment(PT_DYNAMIC)?);
        let entries = dynamic.map_or(Ok(Vec::new()), |bytes| entries(bytes, &elf))?;
        let value = |tag| entries.iter().find(|entry| entry.d_tag == tag).map(|entry| entry.d_val);
        let flag = |tag, bit| value(tag).is_some_and(|flags| flags & bit != 0);
        let strings = value(DT_STRTAB).and_then(|address| elf.loaded(address));
        let strings = strings.and_then(|rest| slice(rest, 0, value(DT_STRSZ)?));
        let strings = strings
            .or(dynamic.is_none().then_some(&[]))
            .context("its dynamic section is damaged")?;
        let name = |offset: u64| text(name_at(strings, offset as usize));
        let search_path = |tag| {
            value(tag).map(|offset| string_at(strings, offset as usize, LONGEST_SEARCH_PATH + 1))
        };

        let runpath = search_path(DT_RUNPATH);
        let rpath = search_path(DT_RPATH).filter(|_| runpath.is_none());
        let length = runpath.or(rpath).map_or(0, <[u8]>::len);
        let most = LONGEST_SEARCH_PATH >> 10;
        ensure!(length <= LONGEST_SEARCH_PATH, "its run path is over {most} KiB");
        let needed = entries.iter().filter(|entry| matches!(entry.d_tag, DT_NEEDED | DT_FILTER));
        let binds_now = value(DT_BIND_NOW).is_some()
            || flag(DT_FLAGS, DF_BIND_NOW)
            || flag(DT_FLAGS_1, DF_1_NOW);
        let symbols = dynamic
            .map(|_| Symbols::dynamic(&elf, value(DT_JMPREL).filter(|_| !binds_now)))
            .transpose();
        Ok(Object {
            interpreter: interpreter.map(|bytes| text(name_at(bytes, 0))),
            soname: value(DT_SONAME).map(name),
            needed: needed.map(|entry| name(entry.d_val)).collect(),
            rpath: rpath.map(text),
            runpath: runpath.map(text),
            symbolic: value(DT_SYMBOLIC).is_some() || flag(DT_FLAGS, DF_SYMBOLIC),
            shuns_default_folders: flag(DT_FLAGS_1, DF_1_NODEFLIB),
            unread: symbols.as_ref().err().map(ToString::to_string),
            symbols: symbols.ok().flatten().unwrap_or_default(),
            elf,
        })
    }

    pub fn path(&self) -> String {
        self.elf.path.to_string_lossy().into_owned()
    }

    /// Names the file as the source of a statement.
    pub fn cite(&self, statement: impl Into<String>) -> Citation {
        Citation::new(&self.path(), None, statement)
    }

    /// The file's name, without its folder.
    pub fn name(&self) -> String {
        self.elf.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Whether what lies at an address can change once the loader has finished.
    pub fn is_writable(&self, address: u64) -> bool {
        let holds =
            |segment: &ProgramHeader| address.wrapping_sub(segment.p_vaddr) < segment.p_memsz;
        self.elf.layout.loads().any(|load| load.is_write() && holds(load))
            && !self.elf.layout.segment(PT_GNU_RELRO).is_some_and(holds)
    }

    /// About how much memory it holds.
    pub fn weight(&self) -> usize {
        let texts = self.needed.iter().chain(&self.rpath).chain(&self.runpath);
        self.symbols.weight() + texts.map(String::len).sum::<usize>()
    }
}

fn entries(bytes: &[u8], elf: &Elf) -> Result<Vec<Dyn>> {
    let p_filesz = bytes.len() as u64;
    ensure!(p_filesz <= LARGEST_DYNAMIC_SECTION, "its dynamic section is damaged");
    let alone = ProgramHeader { p_type: PT_DYNAMIC, p_filesz, ..ProgramHeader::default() };
    let dynamic = Dynamic::parse(bytes, &[alone], elf.layout.machine.goblin())?;
    Ok(dynamic.map(|dynamic| dynamic.dyns).unwrap_or_default())
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
