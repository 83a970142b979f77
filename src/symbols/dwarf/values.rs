//! The types of argument that are shown, and how each is written.

use gimli::{AttributeValue, UnitOffset, constants};

use super::scopes;
use super::sections::UnitRef;
use crate::elf::Machine;
use crate::target::Memory;

const MOST_TYPEDEFS: usize = 32;
const LONGEST_STRING: usize = 80;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Integer { bytes: usize, signed: bool },
    Pointer,
    CString,
}

impl Kind {
    /// `None` for floating-point numbers, structures and arrays.
    pub fn of(unit: UnitRef, parameter: UnitOffset) -> Option<Kind> {
        use constants::*;
        let entry = unit.entry(underlying_type(unit, parameter)?).ok()?;
        if [DW_TAG_pointer_type, DW_TAG_reference_type, DW_TAG_rvalue_reference_type]
            .contains(&entry.tag())
        {
            let pointee = underlying_type(unit, entry.offset());
            let is_char =
                pointee.and_then(|pointee| scopes::name(unit, pointee)).as_deref() == Some("char");
            return Some(if is_char && entry.tag() == DW_TAG_pointer_type {
                Kind::CString
            } else {
                Kind::Pointer
            });
        }
        let bytes = entry
            .attr_value(DW_AT_byte_size)?
            .udata_value()
            .filter(|bytes| (1..=8).contains(bytes))? as usize;
        match entry.attr_value(DW_AT_encoding) {
            Some(AttributeValue::Encoding(encoding)) => {
                let signed = [DW_ATE_signed, DW_ATE_signed_char].contains(&encoding);
                let unsigned =
                    [DW_ATE_unsigned, DW_ATE_unsigned_char, DW_ATE_boolean].contains(&encoding);
                (signed || unsigned).then_some(Kind::Integer { bytes, signed })
            }
            _ => (entry.tag() == DW_TAG_enumeration_type)
                .then_some(Kind::Integer { bytes, signed: true }),
        }
    }

    pub fn bytes(self, machine: Machine) -> usize {
        match self {
            Kind::Integer { bytes, .. } => bytes,
            Kind::Pointer | Kind::CString => machine.word_bytes,
        }
    }

    pub fn show(self, bits: u64, memory: &dyn Memory) -> String {
        match self {
            Kind::Integer { bytes, signed } => {
                let unused = 64 - 8 * bytes;
                if signed {
                    ((bits << unused) as i64 >> unused).to_string()
                } else {
                    (bits << unused >> unused).to_string()
                }
            }
            Kind::CString if let Some(text) = memory.text(bits, LONGEST_STRING) => {
                let more = if text.len() >= LONGEST_STRING { "..." } else { "" };
                format!("{bits:#x} {text:?}{more}")
            }
            Kind::Pointer | Kind::CString => format!("{bits:#x}"),
        }
    }
}

/// The type of `entry`, seen through typedefs and qualifiers.
fn underlying_type(unit: UnitRef, mut entry: UnitOffset) -> Option<UnitOffset> {
    use constants::*;
    let aliases = [
        DW_TAG_typedef,
        DW_TAG_const_type,
        DW_TAG_volatile_type,
        DW_TAG_restrict_type,
        DW_TAG_atomic_type,
    ];
    for _ in 0..MOST_TYPEDEFS {
        let AttributeValue::UnitRef(next) = scopes::inherited(unit, entry, DW_AT_type)? else {
            return None;
        };
        entry = next;
        if !aliases.contains(&unit.entry(entry).ok()?.tag()) {
            return Some(entry);
        }
    }
    None
}
