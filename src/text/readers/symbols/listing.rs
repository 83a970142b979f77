//! Reads symbol tables from a terminal's transcript, where the command names the module.

use regex::Captures;

use super::tables::{Definition, Table, Tables};
use crate::evidence::Citation;
use crate::pattern::pattern;
use crate::text::readers::flat::Flat;
use crate::text::readers::syntax::Groups;
use crate::words::{file_name, is_hex_word};

/// Later modules are ignored, since each is compared with every other.
const MOST_MODULES: usize = 64;

/// Later entries are ignored.
const MOST_ENTRIES: usize = 500_000;

/// `0000000000004044 B name`.
pub fn is_entry(text: &str) -> bool {
    let mut words = text.split(' ');
    words.next().is_some_and(is_hex_word) && words.next().is_some_and(|kind| kind.len() == 1)
}

/// Entries are found wherever they stand, since mail may have moved or lost every line break.
pub fn read(flat: &Flat) -> Tables {
    let entry = pattern!(
        r"\b(?:nm|readelf|objdump)[ \n](?:-[^ \n]+[ \n])*(?<listed>[\w./$~][^ \n|;]*)",
        r"|(?m:^(?:File: (?<named>[^ \n]+)|(?<headed>[\w./-]+):(?: file format .*)?)$)",
        r"|(?m:^[=#*> -]*(?<echoed>[\w.-]*/[\w./+-]+|[\w+-]+\.so[.\d]*)[=#*< -]*$)",
        r"|(?:(?<prefix>[\w./+-]+): ?)?\b\h{8,16} (?:(?<nm_size>\h{8,16}) )?(?<letter>[A-Za-z])[ \n](?<nm>[A-Za-z_][\w.$:]{2,})",
        r"|\d+: \h+ (?<size>\d+) (?<type>OBJECT|FUNC) (?<bind>GLOBAL|LOCAL) (?<visibility>[A-Z]+)[ \n]\d+[ \n](?<elf>[\w.$:]+)",
        r"|\h+ g D(?<class>[OF]) (?<section>[\w.]+) (?<dump_size>\h+)[ \n](?:Base[ \n]|\(?[A-Z][A-Z_]*_[\d.]+\)?[ \n])?(?<protected>\.protected[ \n])?(?<dump>[\w.$:]+)",
        r"|R_\w+_(?<relocation>COPY|GLOB_DAT|64|ADDR64|ABS64)[ \n](?:\h{8,16}[ \n])?(?<target>[A-Za-z_][\w.$:]*)",
        r"|\((?:SYMBOLIC\)|FLAGS\)[ A-Z_]* SYMBOLIC)|(?m:^SYMBOLIC 0x)",
        r"|binding[ \n]file[ \n](?<from>[^ \n]+)[ \n]\[\d+\][ \n]to[ \n](?<to>[^ \n]+)[ \n]\[\d+\]:[ \n]normal[ \n]symbol[ \n]`(?<bound>[^']+)'",
        r"|\((?:gdb|lldb)\) (?:p|print|expr)(?:/\w)? (?<printed>[\w:]+)[ \n](?:\([^)\n]*\) )?(?:\$\d+ = )?(?:\([^)\n]*\) )?(?:0x0+|0|NULL|nullptr)(?:[ \n]|$)"
    );
    let mut tables = Tables::default();
    let mut module = None;
    for parts in entry.captures_iter(&flat.text).take(MOST_ENTRIES) {
        let cite = || flat.cite(parts.get_match().range());
        if let Some(path) =
            ["listed", "named", "headed", "echoed"].iter().find_map(|name| parts.text(name))
        {
            module = Some(file_name(path));
        } else if let Some(name) = parts.owned("printed") {
            tables.read_as_zero.insert(name, cite());
        } else if let Some(name) =
            parts.text("prefix").or(parts.text("from")).map(file_name).or(module)
            && (tables.modules.len() < MOST_MODULES || tables.modules.contains_key(name))
        {
            add(tables.modules.entry(name.into()).or_default(), &parts, cite);
        }
    }
    tables
}

fn add(table: &mut Table, parts: &Captures, cite: impl Fn() -> Citation) {
    if let Some(target) = parts.owned("target") {
        let is_copy = parts.text("relocation") == Some("COPY");
        (if is_copy { &mut table.copied } else { &mut table.relocated }).insert(target);
    } else if let Some((symbol, to)) = parts.owned("bound").zip(parts.text("to")) {
        table.bound.insert(symbol, (file_name(to).into(), cite()));
    } else if let Some((name, definition)) = definition(parts) {
        table.defined.insert(name.into(), Definition { citation: cite(), ..definition });
    } else if parts.get_match().as_str().contains("SYMBOLIC") {
        table.symbolic.get_or_insert_with(cite);
    }
}

/// Weak symbols and constants are meant to have many definitions, and are left out.
fn definition<'t>(parts: &Captures<'t>) -> Option<(&'t str, Definition)> {
    let mut definition = Definition::default();
    let name = if let Some(letter) = parts.text("letter") {
        definition.is_data = "BDCGSbd".contains(letter);
        definition.is_local = "bd".contains(letter);
        definition.size = parts.address("nm_size").map(|size| size.0);
        parts.text("nm").filter(|_| definition.is_data || letter == "T")?
    } else if let Some(kind) = parts.text("type") {
        definition.is_data = kind == "OBJECT";
        definition.is_local = parts.text("bind") == Some("LOCAL");
        definition.is_protected = parts.text("visibility") == Some("PROTECTED");
        definition.size = parts.number("size");
        parts.text("elf")?
    } else {
        definition.is_data = parts.text("class")? == "O";
        definition.is_protected = parts.text("protected").is_some();
        definition.size = parts.address("dump_size").map(|size| size.0);
        parts
            .text("dump")
            .filter(|_| !parts.text("section").is_some_and(|section| section.contains(".ro")))?
    };
    Some((name, definition))
}
