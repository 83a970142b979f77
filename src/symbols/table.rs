//! Symbol tables: from an address to the function or variable that covers it, and back.

use goblin::elf::section_header::{SHF_EXECINSTR, SHT_DYNSYM, SHT_SYMTAB};
use goblin::elf::sym::{self, Sym, Symtab};

use crate::elf::{Elf, string_at};
use crate::unwind::Function;

const LONGEST_SYMBOL: usize = 16 << 10;
/// The largest C++ libraries have about a million.
const MOST_SYMBOLS: usize = 4 << 20;
/// How many symbols that start later may lie inside the one that is wanted, or share its start.
const MOST_NESTED: usize = 32;

pub struct SymbolTable {
    /// In order of address.
    symbols: Vec<Symbol>,
}

struct Symbol {
    start: u64,
    /// For an assembler's label, which has no size, the end of its section.
    end: u64,
    /// The string table from the name on; the name's end is found only when it is needed.
    name: &'static [u8],
    is_code: bool,
    is_label: bool,
    is_local: bool,
}

impl SymbolTable {
    /// Merges the tables of a binary and its debug files.
    pub fn new<'a>(files: impl IntoIterator<Item = &'a Elf>) -> Self {
        let symbols = files.into_iter().flat_map(|elf| {
            defined(elf).filter_map(move |(symbol, name)| Symbol::new(elf, &symbol, name))
        });
        let mut symbols: Vec<Symbol> = symbols.take(MOST_SYMBOLS).collect();
        symbols.sort_by_key(|symbol| symbol.start);
        SymbolTable { symbols }
    }

    pub fn function(&self, address: u64) -> Option<Function> {
        let symbol = self.covering(address, true)?;
        let next = self.symbols.get(self.symbols.partition_point(|other| other.start <= address));
        let end = next.filter(|_| symbol.is_label).map_or(symbol.end, |next| next.start);
        Some(Function { start: symbol.start, end, symbol: symbol.name() })
    }

    /// The variable's name, and the offset into it.
    pub fn variable(&self, address: u64) -> Option<(&'static [u8], u64)> {
        self.covering(address, false).map(|symbol| (symbol.name(), address - symbol.start))
    }

    pub fn functions(&self) -> impl Iterator<Item = Function> {
        let sized = self.symbols.iter().filter(|symbol| symbol.is_code && !symbol.is_label);
        sized.map(|symbol| Function { start: symbol.start, end: symbol.end, symbol: symbol.name() })
    }

    /// Of several aliases, the one that a programmer would write: `poll`, not `__poll`.
    fn covering(&self, address: u64, is_code: bool) -> Option<&Symbol> {
        let before = self.symbols.get(..self.symbols.partition_point(|s| s.start <= address))?;
        let nearest = before.last()?.start;
        let is_sized_at =
            |start| before.iter().rev().take(MOST_NESTED).any(|s| s.start == start && !s.is_label);
        let covering = before.iter().rev().take(MOST_NESTED).filter(|symbol| {
            let reaches = !symbol.is_label || symbol.start == nearest && !is_sized_at(nearest);
            symbol.is_code == is_code && address < symbol.end && reaches
        });
        covering.min_by_key(|symbol| {
            let (name, distance) = (symbol.name(), address - symbol.start);
            let underscores = name.iter().take_while(|byte| **byte == b'_').count();
            (symbol.is_label, distance, underscores, symbol.is_local, name.len(), name)
        })
    }
}

impl Symbol {
    fn new(elf: &Elf, symbol: &Sym, name: &'static [u8]) -> Option<Symbol> {
        let section = &elf.section_at(symbol.st_shndx)?.header;
        let is_code = section.sh_flags & u64::from(SHF_EXECINSTR) != 0;
        let is_label = symbol.st_size == 0;
        let is_wanted = match symbol.st_type() {
            sym::STT_FUNC | sym::STT_GNU_IFUNC => is_code,
            // `$x` and `$d` only tell code from data, and `.L` names are the assembler's own.
            sym::STT_NOTYPE => is_code && !matches!(name.first(), Some(b'$' | b'.')),
            sym::STT_OBJECT => !is_code && !is_label,
            _ => false,
        };
        let from = if is_label { section.sh_addr } else { symbol.st_value };
        (is_wanted && name.first().is_some_and(|first| *first != 0)).then(|| Symbol {
            start: symbol.st_value,
            end: from.saturating_add(if is_label { section.sh_size } else { symbol.st_size }),
            name,
            is_code,
            is_label,
            is_local: symbol.st_bind() == sym::STB_LOCAL,
        })
    }

    fn name(&self) -> &'static [u8] {
        string_at(self.name, 0, LONGEST_SYMBOL)
    }
}

/// The address of a symbol that `elf` itself defines.
pub fn address_of(elf: &Elf, wanted: &str) -> Option<u64> {
    let is_wanted =
        |name: &[u8]| matches!(name.strip_prefix(wanted.as_bytes()), Some([0 | b'@', ..]));
    defined(elf).find(|(_, name)| is_wanted(name)).map(|(symbol, _)| symbol.st_value)
}

fn defined(elf: &Elf) -> impl Iterator<Item = (Sym, &'static [u8])> {
    let ctx = elf.layout.machine.goblin();
    let tables = [SHT_SYMTAB, SHT_DYNSYM].into_iter().filter_map(move |kind| {
        let section = elf.of_kind(kind).next()?;
        let names = elf.content(elf.section_at(section.header.sh_link as usize)?)?;
        let bytes = elf.content(section)?;
        let table = Symtab::parse(bytes, 0, bytes.len() / Sym::size(ctx.container), ctx).ok()?;
        Some(table.iter().filter_map(move |symbol| Some((symbol, names.get(symbol.st_name..)?))))
    });
    tables.flatten().filter(|(symbol, _)| symbol.st_shndx != 0)
}
