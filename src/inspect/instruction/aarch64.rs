//! AArch64 loads, stores and traps, and the extensions that older CPUs lack (Arm ARM, C4.1).

use super::decoded::{Action, Instruction, bits, signed};
use crate::unwind::Registers;

/// Masks and values of encodings that need an extension.
const EXTENSIONS: [(u32, u32, &str); 6] = [
    (0x1e00_0000, 0x0400_0000, "SVE"),
    (0x9e00_0000, 0x8000_0000, "SME"),
    (0x3fff_fc00, 0x38bf_c000, "RCPC"),
    (0x3f20_0c00, 0x3820_0000, "LSE atomics"),
    (0x3fa0_7c00, 0x08a0_7c00, "LSE atomics"),
    (0x9fe0_fc00, 0x0e80_9400, "the dot product extension"),
];
const ZERO_REGISTER: u32 = 31;

pub fn decode(word: u32, registers: &Registers) -> Option<Instruction> {
    if word >> 16 == 0 || word & 0xffe0_001f == 0xd420_0000 {
        return Some(Instruction::named(if word >> 16 == 0 { "udf" } else { "brk" }, Action::Trap));
    }
    let extension =
        EXTENSIONS.iter().find(|(mask, value, _)| word & mask == *value).map(|found| found.2);
    match access(word, registers) {
        Some(instruction) => {
            Some(Instruction { extension: extension.map(Into::into), ..instruction })
        }
        None => extension.map(Instruction::needing),
    }
}

fn access(word: u32, registers: &Registers) -> Option<Instruction> {
    let (width, is_vector) = (word >> 30, bits(word, 26, 1) == 1);
    let mut is_load = bits(word, 22, 1) == 1;
    let mut alignment = None;
    let (names, size, offset) = if word & 0x3a00_0000 == 0x2800_0000 {
        let each: u64 = if is_vector { 4 << width } else { 4 << (width >> 1) };
        let is_post_indexed = bits(word, 23, 2) == 1;
        (
            ["stp", "ldp"],
            2 * each,
            Some(if is_post_indexed { 0 } else { signed(word, 15, 7).wrapping_mul(each) }),
        )
    } else if word & 0x3f00_0000 == 0x0800_0000 || word & 0x3f20_0c00 == 0x3820_0000 {
        // Exclusive, ordered and atomic accesses must be aligned.
        alignment = Some(1 << width);
        is_load &= bits(word, 21, 1) == 0;
        (["atomic store", "atomic load"], 1 << width, Some(0))
    } else if word & 0x3a00_0000 == 0x3800_0000 {
        let scale = if is_vector && bits(word, 23, 1) == 1 { 4 } else { width };
        is_load |= !is_vector && bits(word, 23, 1) == 1;
        (["str", "ldr"], 1 << scale, single_offset(word, scale, registers))
    } else if word & 0xbe00_0000 == 0x0c00_0000 {
        (["st1", "ld1"], 8 << width, Some(0))
    } else {
        return None;
    };
    let action = if is_load { Action::Load } else { Action::Store };
    let base = registers.get(bits(word, 5, 5) as u16);
    let address = base.zip(offset).map(|(base, offset)| base.wrapping_add(offset));
    let instruction =
        Instruction::named(names[usize::from(is_load)], action).accessing(action, address);
    Some(Instruction { size: Some(size), alignment, ..instruction })
}

fn single_offset(word: u32, scale: u32, registers: &Registers) -> Option<u64> {
    match (bits(word, 24, 1), bits(word, 21, 1), bits(word, 10, 2)) {
        (1, ..) => Some(u64::from(bits(word, 10, 12)) << scale),
        (_, 0, 1) => Some(0),
        (_, 0, _) => Some(signed(word, 12, 9)),
        (_, _, 2) => {
            let index = match bits(word, 16, 5) {
                ZERO_REGISTER => 0,
                number => registers.get(number as u16)?,
            };
            let extended = match bits(word, 13, 3) {
                0b010 => u64::from(index as u32),
                0b110 => i64::from(index as i32) as u64,
                _ => index,
            };
            Some(extended << (scale * bits(word, 12, 1)))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_addressing_mode_gives_its_address() {
        let registers = Registers::stopped_at(0, [0x1000, 3]);
        let address = |word| decode(word, &registers).unwrap().accesses[0].address;
        assert_eq!(address(0xfd40_0800), 0x1010, "ldr d0, [x0, #16]");
        assert_eq!(address(0xf861_7802), 0x1018, "ldr x2, [x0, x1, lsl #3]");
        assert_eq!(address(0xa9bf_0c02), 0x0ff0, "stp x2, x3, [x0, #-16]!");
    }

    #[test]
    fn a_scalable_vector_instruction_needs_sve() {
        let ptrue = decode(0x25d8_e3e0, &Registers::stopped_at(0, [])).unwrap();
        assert_eq!(ptrue.extension.as_deref(), Some("SVE"));
    }
}
