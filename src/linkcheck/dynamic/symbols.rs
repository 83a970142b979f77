//! A symbol table, with each symbol's version and how the loader is asked to bind it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use goblin::elf::section_header::{SHN_UNDEF, SHT_DYNSYM, SHT_GNU_VERSYM, SHT_SYMTAB};
use goblin::elf::sym::{STB_LOCAL, STB_WEAK, STT_OBJECT, STV_PROTECTED};
use goblin::elf::symver::{VERSYM_HIDDEN, VERSYM_VERSION};
use goblin::elf::{SectionHeader, Sym, Symtab};

use super::abi;
use super::tables::{name_at, relocations, table};
use super::versions::{self, Version};
use crate::elf::Elf;
use crate::names::demangled;

/// How a file's relocations refer to a symbol. Later ones outrank earlier ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    None,
    /// A call through the PLT, which is bound when it is first made.
    Lazy,
    /// Bound when the file is loaded.
    Eager,
    /// The program holds the variable, and the loader copies a library's first value into it.
    Copy,
}

pub struct Symbol {
    pub entry: Sym,
    pub binding: Binding,
    version: u16,
}

impl Symbol {
    pub fn is_undefined(&self) -> bool {
        self.entry.st_shndx == SHN_UNDEF as usize
    }

    pub fn is_exported(&self) -> bool {
        !self.is_undefined() && self.entry.st_bind() != STB_LOCAL
    }

    pub fn is_variable(&self) -> bool {
        self.is_exported() && self.entry.st_type() == STT_OBJECT && self.entry.st_size > 0
    }

    pub fn is_weak(&self) -> bool {
        self.entry.st_bind() == STB_WEAK
    }

    pub fn is_protected(&self) -> bool {
        self.entry.st_visibility() == STV_PROTECTED
    }

    /// `name@VERSION` rather than `name@@VERSION`: kept for old programs that ask for it.
    pub fn is_superseded(&self) -> bool {
        self.version & VERSYM_HIDDEN != 0
    }
}

#[derive(Default)]
pub struct Symbols {
    pub all: Vec<Symbol>,
    pub versions: BTreeMap<u16, Version>,
    strings: &'static [u8],
}

impl Symbols {
    /// `.dynsym`. `lazy_table` is the address of the relocations that wait for a first call.
    pub fn dynamic(elf: &Elf, lazy_table: Option<u64>) -> Result<Symbols> {
        let section = elf.of_kind(SHT_DYNSYM).next().context("it has no section headers")?;
        let (mut symbols, machine) = (Symbols::read(elf, &section.header)?, elf.layout.machine);
        symbols.versions = versions::read(elf, symbols.strings)?;
        if let Some(section) = elf.of_kind(SHT_GNU_VERSYM).next() {
            let indexes = table(elf, &section.header)?.chunks(2);
            for (symbol, index) in symbols.all.iter_mut().zip(indexes) {
                symbol.version = machine.number_at(index, 0, 2).unwrap_or_default() as u16;
            }
        }
        let copy = abi::copy_relocation(machine);
        relocations(elf, |relocation, table| {
            let binding = match relocation.r_type {
                kind if Some(kind) == copy => Binding::Copy,
                _ if Some(table) == lazy_table => Binding::Lazy,
                _ => Binding::Eager,
            };
            if let Some(symbol) = symbols.all.get_mut(relocation.r_sym)
                && relocation.r_sym != 0
            {
                symbol.binding = symbol.binding.max(binding);
            }
        })?;
        Ok(symbols)
    }

    /// `.symtab`, which the loader never sees. `None` for a stripped file.
    pub fn full(elf: &Elf) -> Option<Symbols> {
        Symbols::read(elf, &elf.of_kind(SHT_SYMTAB).next()?.header).ok()
    }

    fn read(elf: &Elf, section: &SectionHeader) -> Result<Symbols> {
        let names =
            elf.section_at(section.sh_link as usize).context("its symbol table is damaged")?;
        let (bytes, layout) = (table(elf, section)?, elf.layout.machine.goblin());
        let entries = Symtab::parse(bytes, 0, bytes.len() / Sym::size(layout.container), layout)?;
        let all = entries.iter().map(|entry| Symbol { entry, binding: Binding::None, version: 0 });
        let strings = table(elf, &names.header)?;
        Ok(Symbols { all: all.collect(), versions: BTreeMap::new(), strings })
    }

    pub fn name(&self, symbol: &Symbol) -> &[u8] {
        name_at(self.strings, symbol.entry.st_name)
    }

    pub fn demangled(&self, symbol: &Symbol) -> String {
        demangled(self.name(symbol))
    }

    pub fn version(&self, symbol: &Symbol) -> Option<&Version> {
        self.versions.get(&(symbol.version & VERSYM_VERSION))
    }

    pub fn defined_versions(&self) -> impl Iterator<Item = &str> {
        let own = self.versions.values().filter(|version| version.needed_from.is_none());
        own.map(|version| version.name.as_str())
    }

    pub fn imports(&self, name: &str) -> bool {
        self.all.iter().any(|symbol| symbol.is_undefined() && self.name(symbol) == name.as_bytes())
    }

    /// About how much memory it holds.
    pub fn weight(&self) -> usize {
        let names = self.versions.values().map(|version| {
            size_of::<Version>()
                + version.name.len()
                + version.needed_from.as_ref().map_or(0, String::len)
        });
        self.strings.len() + size_of_val(self.all.as_slice()) + names.sum::<usize>()
    }
}
