//! Names the stubs of the procedure linkage table, which have no symbols.

use goblin::elf::SectionHeader;
use goblin::elf::header::{EM_AARCH64, EM_SPARCV9, EM_X86_64};
use goblin::elf::reloc::RelocSection;
use goblin::elf::sym::{Sym, Symtab};

use crate::elf::{Elf, string_at};
use crate::names::demangled;

const LONGEST_SYMBOL: usize = 16 << 10;

fn table_of(elf: &Elf, address: u64) -> Option<(&'static str, &SectionHeader)> {
    [".plt", ".plt.sec", ".plt.got", ".iplt"].into_iter().find_map(|name| {
        let header = &elf.section(name)?.header;
        (address.wrapping_sub(header.sh_addr) < header.sh_size).then_some((name, header))
    })
}

pub fn is_in_table(elf: &Elf, address: u64) -> bool {
    table_of(elf, address).is_some()
}

/// `memset@plt`. Code that leads to no one function, such as the table's head, is `stub@plt`.
pub fn name(elf: &Elf, address: u64) -> Option<String> {
    let (table, header) = table_of(elf, address)?;
    let head_bytes = match (table, elf.layout.machine.number) {
        (".plt.sec", _) => Some(0),
        (".plt", EM_X86_64) => Some(16),
        (".plt", EM_AARCH64) => Some(32),
        (".plt", EM_SPARCV9) => Some(128),
        _ => None,
    };
    let offset = address.wrapping_sub(header.sh_addr);
    let callee =
        head_bytes.and_then(|head| callee(elf, offset.checked_sub(head)?, header.sh_size - head));
    Some(format!("{}@plt", callee.as_deref().unwrap_or("stub")))
}

/// The function that a stub of this name leads to. POWER's linker names its own.
pub fn stub_target(name: &str) -> Option<&str> {
    let target = name.strip_suffix("@plt").or_else(|| Some(name.split_once(".plt_call.")?.1))?;
    target.split('@').next()
}

/// The stubs are all of one size, and in the order of the slots that their relocations fill.
fn callee(elf: &Elf, offset: u64, table_bytes: u64) -> Option<String> {
    let (ctx, bytes) = (elf.layout.machine.goblin(), elf.data(".rela.plt")?);
    let relocations = RelocSection::parse(bytes, 0, bytes.len(), true, ctx).ok()?;
    let mut slots: Vec<_> = relocations.iter().map(|slot| (slot.r_offset, slot.r_sym)).collect();
    slots.sort_unstable();
    let stub_bytes = table_bytes.checked_div(slots.len() as u64)?;
    let (_, index) = slots.get(offset.checked_div(stub_bytes)? as usize)?;
    let symbols = elf.data(".dynsym").filter(|_| table_bytes.is_multiple_of(stub_bytes))?;
    let symbols = Symtab::parse(symbols, 0, symbols.len() / Sym::size(ctx.container), ctx).ok()?;
    let name = string_at(elf.data(".dynstr")?, symbols.get(*index)?.st_name, LONGEST_SYMBOL);
    (!name.is_empty()).then(|| demangled(name))
}
