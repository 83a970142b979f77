//! Looks up the rule for an address in `.eh_frame` or `.debug_frame`.

use std::cell::RefCell;
use std::sync::OnceLock;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, EndianSlice, RegisterRule,
    RunTimeEndian, UnwindContext, UnwindSection, Vendor,
};

use super::rule::{Cfa, Rule, Saved};
use crate::elf::Machine;

type FrameBytes = EndianSlice<'static, RunTimeEndian>;

/// Told that the CPU is AArch64, gimli accepts opcode 0x2d and records it in this column. SPARC
/// uses the same opcode for `DW_CFA_GNU_window_save`.
const OPCODE_2D_COLUMN: gimli::Register = gimli::AArch64::RA_SIGN_STATE;

#[derive(Clone, Copy)]
pub struct Section {
    pub address: u64,
    pub bytes: &'static [u8],
}

/// One section of call frame information.
pub struct CallFrames {
    format: Format,
    bases: BaseAddresses,
    /// The linker's search table, which static programs and `.debug_frame` lack.
    header: Option<gimli::ParsedEhFrameHdr<FrameBytes>>,
    /// In its place, each entry's first address and offset, in order.
    index: OnceLock<Vec<(u64, usize)>>,
}

enum Format {
    Eh(EhFrame<FrameBytes>),
    Debug(DebugFrame<FrameBytes>),
}

impl CallFrames {
    pub fn eh_frame(frames: Section, header: Option<Section>, machine: Machine) -> Self {
        let mut section = EhFrame::new(frames.bytes, machine.gimli());
        section.set_address_size(machine.word_bytes as u8);
        section.set_vendor(Vendor::AArch64);
        let bases = BaseAddresses::default().set_eh_frame(frames.address);
        let bases = bases.set_eh_frame_hdr(header.map_or(0, |header| header.address));
        let header = header.and_then(|header| parse_header(header, machine));
        let header = header.filter(|header| header.table().is_some());
        CallFrames { format: Format::Eh(section), bases, header, index: OnceLock::new() }
    }

    pub fn debug_frame(bytes: &'static [u8], machine: Machine) -> Self {
        let mut section = DebugFrame::new(bytes, machine.gimli());
        section.set_address_size(machine.word_bytes as u8);
        section.set_vendor(Vendor::AArch64);
        let (format, bases) = (Format::Debug(section), BaseAddresses::default());
        CallFrames { format, bases, header: None, index: OnceLock::new() }
    }

    /// Where `.eh_frame` starts, for a file that has no section headers to say so.
    pub fn eh_frame_address(header: Section, machine: Machine) -> Option<u64> {
        parse_header(header, machine)?.eh_frame_ptr().direct().ok()
    }

    pub fn rule(&self, address: u64) -> Option<Rule> {
        match &self.format {
            Format::Eh(section) => self.rule_in(section, address),
            Format::Debug(section) => self.rule_in(section, address),
        }
    }

    fn rule_in<S: UnwindSection<FrameBytes>>(&self, section: &S, address: u64) -> Option<Rule> {
        thread_local! {
            /// A context takes tens of kilobytes, so each thread keeps one.
            static CONTEXT: RefCell<UnwindContext<usize>> = RefCell::default();
        }
        let offset = self.entry_offset(section, address)?;
        let entry = section.fde_from_offset(&self.bases, offset.into(), S::cie_from_offset).ok()?;
        if !entry.contains(address) {
            return None;
        }
        CONTEXT.with_borrow_mut(|context| {
            let row = entry.unwind_info_for_address(section, &self.bases, context, address).ok()?;
            let saved = row
                .registers()
                .filter_map(|(register, rule)| Some((register.0, digest(rule, section)?)));
            Some(Rule {
                code: entry.initial_address()..entry.end_address(),
                cfa: match row.cfa() {
                    CfaRule::RegisterAndOffset { register, offset } => {
                        Cfa::Register { number: register.0, offset: *offset }
                    }
                    CfaRule::Expression(code) => Cfa::Expression(code.get(section).ok()?),
                },
                saved: saved.collect(),
                return_column: entry.cie().return_address_register().0,
                signal_frame: entry.is_signal_trampoline(),
                window_saved: row.register(OPCODE_2D_COLUMN) == Some(RegisterRule::Constant(1)),
            })
        })
    }

    /// The last entry that starts at or before `address`.
    fn entry_offset<S: UnwindSection<FrameBytes>>(
        &self,
        section: &S,
        address: u64,
    ) -> Option<usize> {
        if let Some(table) = self.header.as_ref().and_then(|header| header.table()) {
            let entry = table.lookup(address, &self.bases).ok()?.direct().ok()?;
            return usize::try_from(entry.checked_sub(self.bases.eh_frame.section?)?).ok();
        }
        let index = self.index.get_or_init(|| index(section, &self.bases));
        let after = index.partition_point(|(start, _)| *start <= address);
        Some(index.get(after.checked_sub(1)?)?.1)
    }
}

fn parse_header(header: Section, machine: Machine) -> Option<gimli::ParsedEhFrameHdr<FrameBytes>> {
    let bases = BaseAddresses::default().set_eh_frame_hdr(header.address);
    let parsed =
        EhFrameHdr::new(header.bytes, machine.gimli()).parse(&bases, machine.word_bytes as u8);
    parsed.ok()
}

fn index<S: UnwindSection<FrameBytes>>(section: &S, bases: &BaseAddresses) -> Vec<(u64, usize)> {
    let mut index = Vec::new();
    let mut entries = section.entries(bases);
    while let Ok(Some(entry)) = entries.next() {
        // The linker leaves the entries of functions that it discarded at address 0.
        if let CieOrFde::Fde(partial) = entry
            && let Ok(entry) = partial.parse(S::cie_from_offset)
            && entry.initial_address() != 0
            && entry.len() != 0
        {
            index.push((entry.initial_address(), entry.offset()));
        }
    }
    index.sort_unstable();
    index
}

/// `None` where the register keeps its value.
fn digest(rule: &RegisterRule<usize>, section: &impl UnwindSection<FrameBytes>) -> Option<Saved> {
    Some(match rule {
        RegisterRule::Undefined => Saved::Lost,
        RegisterRule::Offset(offset) => Saved::AtOffset(*offset),
        RegisterRule::ValOffset(offset) => Saved::IsOffset(*offset),
        RegisterRule::Register(register) => Saved::InRegister(register.0),
        RegisterRule::Expression(code) => {
            code.get(section).map_or(Saved::Lost, Saved::AtExpression)
        }
        RegisterRule::ValExpression(code) => {
            code.get(section).map_or(Saved::Lost, Saved::IsExpression)
        }
        RegisterRule::SameValue | RegisterRule::Architectural | RegisterRule::Constant(_) => {
            return None;
        }
    })
}
