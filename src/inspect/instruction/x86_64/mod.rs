//! x86-64 instructions, through iced.

mod effects;

pub use effects::{CONVENTION, steps};
use iced_x86::{
    CpuidFeature, Decoder, DecoderOptions, EncodingKind, FlowControl, InstructionInfoFactory,
    Mnemonic, OpAccess, OpKind, Register,
};

use super::decoded::{Action, Instruction};
use crate::unwind::Registers;

pub const LONGEST: usize = 15;
/// The DWARF number of each register, in the order of their encodings.
const DWARF_NUMBERS: [u16; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
const VECTOR_BYTES: u64 = 16;

pub fn decode(
    bytes: &[u8],
    registers: &Registers,
    load: impl Fn(u64) -> Option<u64>,
) -> Option<Instruction> {
    let decoded = Decoder::with_ip(64, bytes, registers.pc, DecoderOptions::NONE).decode();
    if decoded.is_invalid() {
        return None;
    }
    let mnemonic = format!("{:?}", decoded.mnemonic()).to_lowercase();
    let action = match decoded.mnemonic() {
        Mnemonic::Ud0 | Mnemonic::Ud1 | Mnemonic::Ud2 | Mnemonic::Int3 | Mnemonic::Hlt => {
            Some(Action::Trap)
        }
        _ => mnemonic.contains("div").then_some(Action::Divide),
    };
    let extension = extension(decoded.cpuid_features());
    let is_floating =
        (0..decoded.op_count()).any(|it| decoded.op_register(it).is_vector_register());
    let mut instruction = Instruction { action, extension, is_floating, ..Instruction::default() };
    for used in InstructionInfoFactory::new().info(&decoded).used_memory() {
        let is_read = matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
        let address = used.virtual_address(0, |register, _, _| value(registers, register));
        instruction.size = Some(used.memory_size().size() as u64).filter(|size| *size > 0);
        instruction =
            instruction.accessing(if is_read { Action::Load } else { Action::Store }, address);
    }
    // A jump to an address that cannot exist faults at the jump itself.
    if matches!(
        decoded.flow_control(),
        FlowControl::Return | FlowControl::IndirectCall | FlowControl::IndirectBranch
    ) {
        let target = match decoded.op0_kind() {
            OpKind::Register if decoded.op_count() > 0 => value(registers, decoded.op0_register()),
            _ => instruction
                .accesses
                .iter()
                .find(|access| access.action == Action::Load)
                .and_then(|access| load(access.address)),
        };
        instruction = instruction.accessing(Action::Fetch, target);
    }
    let is_legacy = decoded.encoding() == EncodingKind::Legacy;
    instruction.alignment = instruction
        .size
        .filter(|size| *size >= VECTOR_BYTES && demands_alignment(&mnemonic, is_legacy, *size));
    Some(Instruction { mnemonic: Some(mnemonic), ..instruction })
}

fn value(registers: &Registers, register: Register) -> Option<u64> {
    match register {
        Register::ES | Register::CS | Register::SS | Register::DS => Some(0),
        _ => registers.get(number(register)?),
    }
}

fn number(register: Register) -> Option<u16> {
    DWARF_NUMBERS.get(register.full_register().number()).copied().filter(|_| register.is_gpr())
}

/// SSE demands it of every 16-byte operand, with a few exceptions; AVX only of the moves that say so.
fn demands_alignment(mnemonic: &str, is_legacy: bool, size: u64) -> bool {
    let starts = |names: &[&str]| names.iter().any(|name| mnemonic.starts_with(name));
    if is_legacy {
        size == VECTOR_BYTES
            && !starts(&["movup", "movdqu", "lddqu", "pcmpestr", "pcmpistr", "maskmov"])
    } else {
        starts(&["vmovap", "vmovdqa", "vmovnt"])
    }
}

fn extension(features: &[CpuidFeature]) -> Option<String> {
    let baseline = ["INTEL", "X64", "FPU", "CMOV", "MMX", "CX8", "MULTIBYTENOP"];
    let names = features
        .iter()
        .map(|feature| format!("{feature:?}").replace("SSE4_", "SSE4.").replace('_', "-"));
    let mut newer = names.filter(|name| {
        name != "SSE" && name != "SSE2" && !baseline.iter().any(|old| name.starts_with(old))
    });
    // AVX512VL comes first, and only qualifies the set that follows.
    newer.next_back()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(bytes: &[u8]) -> Instruction {
        let rdi = [0, 0, 0, 0, 0, 0x1008];
        decode(bytes, &Registers::stopped_at(0x400000, rdi), |_| None).unwrap()
    }

    #[test]
    fn only_the_aligned_vector_move_is_misaligned() {
        let movaps = decoded(&[0x0f, 0x29, 0x47, 0x10]);
        assert_eq!((movaps.action, movaps.accesses[0].address), (Some(Action::Store), 0x1018));
        assert!(movaps.is_misaligned(0x1018));
        assert!(!decoded(&[0x0f, 0x11, 0x47, 0x10]).is_misaligned(0x1018));
    }

    #[test]
    fn the_extension_is_named_unless_every_cpu_has_it() {
        assert_eq!(
            decoded(&[0x62, 0xf1, 0xfd, 0x48, 0x58, 0xc1]).extension.as_deref(),
            Some("AVX512F")
        );
        assert_eq!(decoded(&[0x0f, 0x0b]), Instruction::named("ud2", Action::Trap));
    }
}
