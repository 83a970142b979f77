//! What SPARC V9 instructions compute (The SPARC Architecture Manual, appendix E), and its
//! calling convention.

use super::{general, second, transfer};
use crate::inspect::instruction::decoded::{Action, bits, signed};
use crate::inspect::instruction::effect::{Convention, Effect, Next, Operand, Operator, Step};
use crate::unwind::cpu::sparc64::BIAS;

const O0: u32 = 8;
const O7: u32 = 15;
const L0: u32 = 16;
const I0: u32 = 24;
const I7: u32 = 31;
const F0: u32 = 32;
const SAVE: u32 = 0x3c;
const RESTORE: u32 = 0x3d;
const RETURN: u32 = 0x39;
const JMPL: u32 = 0x38;

pub const CONVENTION: Convention = Convention {
    arguments: &[8, 9, 10, 11, 12, 13],
    result: 8,
    float: F0 as u16,
    frame: [14, 30],
    // Past the saved window and the six words kept for the arguments in registers.
    stack_arguments_at: BIAS + 176,
    float_at: |number, size| {
        let index = number.checked_sub(F0 as u16).filter(|index| *index < 32)?;
        Some((4 * usize::from(index), size))
    },
};

/// The instruction after a jump runs before the jump takes effect, so the two change places.
pub fn steps(mut words: impl Iterator<Item = (u32, u64)>) -> Vec<Step> {
    let mut steps = Vec::new();
    while let Some((word, pc)) = words.next() {
        let (mut own, is_annulled) = (effect(word, pc), word >> 30 == 0 && bits(word, 29, 1) == 1);
        let has_slot =
            own.next != Next::Follows && !(is_annulled && matches!(own.next, Next::Jump(_)));
        let Some((slot_word, slot_pc)) = has_slot.then(|| words.next()).flatten() else {
            steps.push(Step::new(pc, 4, own));
            continue;
        };
        let mut slot = effect(slot_word, slot_pc);
        let pair = match std::mem::take(&mut own.next) {
            // The slot runs only if the branch is taken.
            Next::Branch(target) if is_annulled => {
                (own.next, slot.next) =
                    (Next::Branch(slot_pc.wrapping_add(4)), Next::Jump(Operand::Constant(target)));
                [(pc, own), (slot_pc, slot)]
            }
            Next::Return if is(word, RETURN) => {
                [(pc, own), (slot_pc, Effect { next: Next::Return, ..slot })]
            }
            // A call that gives up its window or its return address is a tail call.
            Next::Call(target)
                if is(slot_word, RESTORE)
                    || slot.sets.iter().any(|it| it.0 == Operand::register(O7)) =>
            {
                [(slot_pc, slot), (pc, Effect::leading(Next::Jump(target)))]
            }
            next => [(slot_pc, slot), (pc, Effect { next, ..own })],
        };
        let turns = [pc, slot_pc].into_iter().zip(pair);
        steps.extend(
            turns.map(|(turn, (address, effect))| Step { address, ..Step::new(turn, 4, effect) }),
        );
    }
    steps
}

fn is(word: u32, operation: u32) -> bool {
    word >> 30 == 2 && bits(word, 19, 6) == operation
}

fn effect(word: u32, pc: u64) -> Effect {
    let relative = |distance: u64| pc.wrapping_add(distance << 2);
    let branch = |distance| match bits(word, 25, 4) {
        0 => Next::Follows,
        8 => Next::Jump(Operand::Constant(relative(distance))),
        _ => Next::Branch(relative(distance)),
    };
    let mut effect = match (word >> 30, bits(word, 22, 3)) {
        (0, 1 | 5) => Effect::leading(branch(signed(word, 0, 19))),
        (0, 2 | 6) => Effect::leading(branch(signed(word, 0, 22))),
        (0, 3) => Effect::leading(Next::Branch(relative(
            signed(word, 20, 2) << 14 | u64::from(bits(word, 0, 14)),
        ))),
        (0, 4) => Effect::setting(
            bits(word, 25, 5),
            Operand::Constant(u64::from(bits(word, 0, 22)) << 10),
        ),
        (1, _) => Effect::leading(Next::Call(Operand::Constant(relative(signed(word, 0, 30))))),
        (2, _) => computation(word),
        (3, _) => movement(word).unwrap_or_default(),
        _ => Effect::default(),
    };
    effect.sets.retain(|(target, _)| *target != Operand::register(0));
    effect
}

fn movement(word: u32) -> Option<Effect> {
    let ((mnemonic, action, size), address) = transfer(word)?;
    let (is_load, is_float) = (action == Action::Load, bits(word, 19, 6) & 0x28 == 0x20);
    let register =
        if is_float { Operand::register(F0 + bits(word, 25, 5)) } else { general(word, 25) };
    Some(Effect::default().moving(
        register,
        address.loaded(size),
        is_load,
        mnemonic.starts_with("lds"),
    ))
}

fn computation(word: u32) -> Effect {
    let (target, a, b) = (bits(word, 25, 5), general(word, 14), second(word));
    let float = |low| Operand::register(F0 + bits(word, low, 5));
    let (zero, is_wide) = (Operand::Constant(0), bits(word, 12, 1) == 1);
    let value = match bits(word, 19, 6) {
        0x00 | 0x10 => a.plus(b),
        0x04 | 0x14 => a.minus(b),
        0x02 | 0x12 if a == zero || b == zero => a.plus(b),
        0x09 => a.with(Operator::Multiply, b),
        0x0d | 0x0e | 0x0f | 0x2d => a.with(Operator::Divide, b),
        0x25 if bits(word, 13, 1) == 1 => a.times(1 << bits(word, 0, 6)),
        operation @ (0x26 | 0x27) if !is_wide && b == zero => a.extended(4, operation == 0x27),
        JMPL if target == O7 => return Effect::leading(Next::Call(a.plus(b))),
        JMPL if [O7, I7].contains(&bits(word, 14, 5)) => return Effect::leading(Next::Return),
        JMPL => return Effect::leading(Next::Jump(a.plus(b))),
        SAVE => return turning(Effect::setting(target, Operand::other([])), I0, O0),
        RESTORE => return turning(Effect::setting(target, a.plus(b)), O0, I0),
        RETURN => return turning(Effect::leading(Next::Return), O0, I0),
        0x34 if matches!(bits(word, 5, 9), 0x4d | 0x4e) => {
            return Effect::setting(F0 + target, float(14).with(Operator::Divide, float(0)));
        }
        0x34 | 0x36 | 0x37 => return Effect::setting(F0 + target, Operand::other([])),
        0x30 | 0x35 | 0x3a => return Effect::default(),
        _ => Operand::other([a, b]),
    };
    Effect::setting(target, value)
}

/// The window turns: eight registers get new names, and the other sixteen go out of sight.
fn turning(effect: Effect, to: u32, from: u32) -> Effect {
    (0..8).fold(effect, |effect, index| {
        let effect = effect.and(to + index, Operand::register(from + index));
        effect.and(from + index, Operand::other([])).and(L0 + index, Operand::other([]))
    })
}
