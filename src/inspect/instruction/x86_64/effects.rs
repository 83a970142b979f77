//! What x86-64 instructions compute, and the System V calling convention.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfo, InstructionInfoFactory,
    Mnemonic, OpAccess, OpKind, Register,
};

use super::number;
use crate::inspect::instruction::effect::{Convention, Effect, Next, Operand, Operator, Step};

const RAX: u32 = 0;
const RDX: u32 = 1;
const RSP: u32 = 7;
const XMM0: u16 = 17;
/// In `user_fpregs_struct`.
const XMM_AT: usize = 160;

pub const CONVENTION: Convention = Convention {
    arguments: &[5, 4, 1, 2, 8, 9],
    result: 0,
    float: XMM0,
    frame: [7, 6],
    stack_arguments_at: 0,
    float_at: |number, size| {
        let index = number.checked_sub(XMM0).filter(|index| *index < 16)?;
        Some((XMM_AT + 16 * usize::from(index), size))
    },
};

pub fn steps(bytes: &[u8], start: u64) -> Vec<Step> {
    let mut factory = InstructionInfoFactory::new();
    let decoder = Decoder::with_ip(64, bytes, start, DecoderOptions::NONE);
    let step =
        |it: Instruction| Step::new(it.ip(), it.len() as u64, effect(&it, factory.info(&it)));
    decoder.into_iter().map(step).collect()
}

fn effect(it: &Instruction, info: &InstructionInfo) -> Effect {
    use Mnemonic::*;
    let at = |index| operand(it, index);
    let is_read =
        |access| !matches!(access, OpAccess::Write | OpAccess::NoMemAccess | OpAccess::None);
    let is_written = |access| {
        !matches!(
            access,
            OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess | OpAccess::None
        )
    };
    let inputs = || (0..it.op_count()).filter(|index| is_read(info.op_access(*index))).map(at);
    let last = it.op_count().saturating_sub(1);
    let width = |index| match it.op_kind(index) {
        OpKind::Register => it.op_register(index).size() as u64,
        _ => it.memory_size().size() as u64,
    };
    let stack = Operand::register(RSP);
    let mut effect = match it.mnemonic() {
        Div | Idiv => {
            let quotient = Operand::register(RAX).with(Operator::Divide, at(0));
            Effect::setting(RAX, quotient.clone()).and(RDX, quotient)
        }
        Cdqe => Effect::setting(RAX, Operand::register(RAX).extended(4, true)),
        Push => Effect::setting(RSP, stack.offset(8u64.wrapping_neg())),
        _ => Effect::default(),
    };
    if it.op_count() > 0 && is_written(info.op_access(0)) {
        let value = match it.mnemonic() {
            Xor | Sub | Pxor | Xorps | Xorpd if at(0) == at(1) => Operand::Constant(0),
            Mov | Movq | Movd | Movss | Movsd | Movaps | Movapd | Movups | Movupd | Movdqa
            | Movdqu | Vmovq | Vmovd | Vmovss | Vmovsd | Vmovaps | Vmovapd => at(last),
            Movzx => at(1).extended(width(1), false),
            Movsx | Movsxd => at(1).extended(width(1), true),
            Lea => address(it),
            Add if at(0) == at(1) => at(0).times(2),
            Add => at(0).plus(at(1)),
            Sub => at(0).minus(at(1)),
            Inc => at(0).offset(1),
            Dec => at(0).offset(u64::MAX),
            Neg => at(0).times(u64::MAX),
            Imul if last > 0 => at(last - 1).with(Operator::Multiply, at(last)),
            Shl | Sal if let Operand::Constant(bits) = at(1) => at(0).times(1 << (bits & 63)),
            Divss | Divsd | Vdivss | Vdivsd => at(last - 1).with(Operator::Divide, at(last)),
            // These merge their result into a register whose old value does not matter.
            Sqrtss | Sqrtsd | Vsqrtss | Vsqrtsd | Cvtsi2ss | Cvtsi2sd | Cvtss2sd | Cvtsd2ss => {
                Operand::other([at(last)])
            }
            _ => Operand::other(inputs()),
        };
        let value = match (it.op0_kind(), width(0)) {
            (OpKind::Register, 4) => value.extended(4, false),
            (OpKind::Register, 1 | 2) => Operand::other([value]),
            _ => value,
        };
        effect.sets.push((at(0), value));
    }
    // Whatever else it changes is not followed.
    let changed = info.used_registers().iter().filter(|used| is_written(used.access()));
    effect.sets.extend(changed.map(|used| (register(used.register()), Operand::other([]))));
    let explicit = (0..it.op_count()).filter(|_| !matches!(it.mnemonic(), Lea | Nop)).map(at);
    effect.reaches.extend(explicit.filter_map(|operand| match operand {
        Operand::Memory(address, _) => Some(Operand::clone(&address)),
        _ => None,
    }));
    effect.next = match it.flow_control() {
        FlowControl::ConditionalBranch => Next::Branch(it.near_branch_target()),
        FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => Next::Jump(at(0)),
        FlowControl::Call | FlowControl::IndirectCall => Next::Call(at(0)),
        FlowControl::Return | FlowControl::Exception => Next::Return,
        _ => Next::Follows,
    };
    effect
}

fn operand(it: &Instruction, index: u32) -> Operand {
    let size = it.memory_size().size() as u64;
    match it.op_kind(index) {
        _ if index >= it.op_count() => Operand::other([]),
        OpKind::Register => register(it.op_register(index)),
        OpKind::Memory => address(it).loaded(size),
        OpKind::MemorySegRSI => register(Register::RSI).loaded(size),
        OpKind::MemoryESRDI => register(Register::RDI).loaded(size),
        OpKind::NearBranch64 => Operand::Constant(it.near_branch_target()),
        _ => it.try_immediate(index).map_or(Operand::other([]), Operand::Constant),
    }
}

fn address(it: &Instruction) -> Operand {
    if matches!(it.memory_segment(), Register::FS | Register::GS) {
        return Operand::other([]);
    }
    let part = |part| match part {
        Register::None | Register::RIP => Operand::Constant(0),
        _ => register(part),
    };
    let index = part(it.memory_index()).times(it.memory_index_scale().into());
    part(it.memory_base()).offset(it.memory_displacement64()).plus(index)
}

fn register(register: Register) -> Operand {
    let vector = (register.is_vector_register() && register.number() < 16)
        .then(|| XMM0 + register.number() as u16);
    number(register).or(vector).map_or(Operand::other([]), Operand::Register)
}
