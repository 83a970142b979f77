//! What POWER instructions compute (Power ISA 3.1, book I), and the ELFv2 calling convention.

use super::{base, transfer};
use crate::inspect::instruction::decoded::{Action, bits, signed};
use crate::inspect::instruction::effect::{Convention, Effect, Next, Operand, Operator};

const TOC: u32 = 2;
const F0: u32 = 32;
const CTR: u32 = 66;

pub const CONVENTION: Convention = Convention {
    arguments: &[3, 4, 5, 6, 7, 8, 9, 10],
    result: 3,
    float: F0 as u16 + 1,
    frame: [1, 31],
    stack_arguments_at: 96,
    // A register holds a `float` as a `double`.
    float_at: |number, _| {
        let index = number.checked_sub(F0 as u16).filter(|index| *index < 32)?;
        Some((8 * usize::from(index), 8))
    },
};

pub fn effect(word: u32, pc: u64) -> Effect {
    let (links, is_certain) = (word & 1 == 1, bits(word, 21, 5) & 0b10100 == 0b10100);
    let to = |target| if links { Next::Call(target) } else { Next::Jump(target) };
    let relative = |count| pc.wrapping_add(signed(word, 0, count) & !3);
    let mut effect = Effect::leading(match (word >> 26, bits(word, 1, 10)) {
        (18, _) => to(Operand::Constant(relative(26))),
        (16, _) => Next::Branch(relative(16)),
        (19, 16) if is_certain && !links => Next::Return,
        (19, 528) if is_certain || links => to(Operand::register(CTR)),
        _ => Next::Follows,
    });
    if effect.next == Next::Follows {
        effect = movement(word).unwrap_or_else(|| computation(word));
    }
    // Within one function the pointer to the table of contents is only ever restored.
    effect.sets.retain(|(target, _)| *target != Operand::register(TOC));
    effect
}

fn movement(word: u32) -> Option<Effect> {
    let ((mnemonic, action, size), address) = transfer(word)?;
    let is_general = !mnemonic.contains(['f', 'v']) && !mnemonic.contains("xs");
    let register = match () {
        () if is_general => Operand::register(bits(word, 21, 5)),
        () if mnemonic.contains('f') && size == 8 => Operand::register(F0 + bits(word, 21, 5)),
        () => Operand::other([]),
    };
    let is_signed =
        mnemonic.starts_with("lwa") && mnemonic != "lwarx" || mnemonic.starts_with("lha");
    let place = address.clone().loaded(size);
    let mut effect =
        Effect::default().moving(register, place.clone(), action == Action::Load, is_signed);
    if !is_general && action == Action::Load {
        effect = effect.and(F0 + bits(word, 21, 5), Operand::other([place]));
    }
    let updates = match word >> 26 {
        31 => matches!(
            bits(word, 1, 10),
            53 | 55 | 119 | 181 | 183 | 247 | 311 | 373 | 439 | 567 | 631 | 695 | 759
        ),
        58 | 62 => word & 3 == 1,
        primary => primary <= 55 && primary % 2 == 1,
    };
    Some(if updates { effect.and(bits(word, 16, 5), address) } else { effect })
}

/// Arithmetic writes its first register, and logic its second.
fn computation(word: u32) -> Effect {
    let (first, second) = (bits(word, 21, 5), bits(word, 16, 5));
    let [s, a, b] = [first, second, bits(word, 11, 5)].map(Operand::register);
    let immediate = signed(word, 0, 16);
    let shift = bits(word, 11, 5) | bits(word, 1, 1) << 5;
    let mask = bits(word, 6, 5) | bits(word, 5, 1) << 5;
    let float = |low| Operand::register(F0 + bits(word, low, 5));
    let (target, value) = match (word >> 26, bits(word, 1, 10)) {
        (14, _) => (first, base(word).offset(immediate)),
        (15, _) => (first, base(word).offset(immediate << 16)),
        (12 | 13, _) => (first, a.offset(immediate)),
        (7, _) => (first, a.times(immediate)),
        (8, _) => (first, Operand::Constant(immediate).minus(a)),
        (24, _) if immediate == 0 && first == second => return Effect::default(),
        (30, _) => match bits(word, 2, 3) {
            0 if shift == 0 && mask == 32 => (second, s.extended(4, false)),
            1 if mask == 63 - shift => (second, s.times(1 << shift)),
            _ => (second, Operand::other([s])),
        },
        (20..=29, _) => (second, Operand::other([s])),
        (31, 266) => (first, a.plus(b)),
        (31, 40) => (first, b.minus(a)),
        (31, 233 | 235) => (first, a.with(Operator::Multiply, b)),
        (31, 457 | 459 | 489 | 491) => (first, a.with(Operator::Divide, b)),
        (31, 444) if s == b => (second, s),
        (31, 986) => (second, s.extended(4, true)),
        (31, 467) if bits(word, 11, 10) == 9 << 5 => (CTR, s),
        // Comparisons, traps, barriers and moves to special registers.
        (31, 0 | 32 | 4 | 68 | 144 | 278 | 467 | 598) => return Effect::default(),
        (
            31,
            24 | 26 | 27 | 28 | 51 | 58 | 60 | 115 | 124 | 284 | 316 | 412 | 444 | 476 | 536 | 539
            | 792 | 794 | 824 | 826 | 827 | 890 | 891 | 922 | 954,
        ) => (second, Operand::other([s])),
        (31, 179 | 211 | 243) => (F0 + first, Operand::other([a])),
        (31, _) => (first, Operand::other([a, b])),
        (63, 0 | 32) => return Effect::default(),
        (63, 72) => (F0 + first, float(11)),
        (59 | 63, extended) if extended & 31 == 18 => {
            (F0 + first, float(16).with(Operator::Divide, float(11)))
        }
        (57 | 59 | 60 | 63, _) => (F0 + first, Operand::other([])),
        _ => return Effect::default(),
    };
    Effect::setting(target, value)
}
