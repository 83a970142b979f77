//! Answers from x86_64 machine code what no table says: which data a file touches, and what it calls.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use goblin::elf::header::EM_X86_64;
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::object::Object;
use super::symbols::Symbol;
use super::tables::{LARGEST_TABLE, relocations, table};

/// Limits what is remembered of one file's code.
const MOST_ADDRESSES: usize = 1 << 20;
const MOST_SECTIONS: usize = 64;

/// What follows a call to one of these belongs to another function.
const NEVER_RETURN: [&[u8]; 6] =
    [b"abort", b"exit", b"_exit", b"__stack_chk_fail", b"__assert_fail", b"_Unwind_Resume"];

/// The registers that a call preserves (System V psABI).
const PRESERVED: [Register; 6] =
    [Register::RBX, Register::RBP, Register::R12, Register::R13, Register::R14, Register::R15];

pub struct Code<'a> {
    object: &'a Object,
    /// Each executable section, with its address.
    sections: Vec<(u64, &'static [u8])>,
    /// The symbol whose address the loader writes into each slot of the GOT.
    slots: HashMap<u64, &'a Symbol>,
}

impl<'a> Code<'a> {
    /// `None` for another CPU, and for code that is too large or cannot be read.
    pub fn read(object: &'a Object) -> Option<Code<'a>> {
        let (elf, machine) = (&object.elf, object.elf.layout.machine);
        let executable: Vec<_> = elf.headers().filter(|section| section.is_executable()).collect();
        let size =
            executable.iter().fold(0u64, |size, section| size.saturating_add(section.sh_size));
        let is_x86_64 = machine.number == EM_X86_64 && machine.word_bytes == 8;
        if !is_x86_64 || size > LARGEST_TABLE || executable.len() > MOST_SECTIONS {
            return None;
        }
        let mut slots = HashMap::default();
        relocations(elf, |relocation, _| {
            let symbol = object.symbols.all.get(relocation.r_sym);
            let is_kept = relocation.r_sym != 0 && slots.len() < MOST_ADDRESSES;
            slots.extend(symbol.filter(|_| is_kept).map(|symbol| (relocation.r_offset, symbol)));
        })
        .ok()?;
        let sections =
            executable.iter().map(|section| Some((section.sh_addr, table(elf, section).ok()?)));
        Some(Code { object, sections: sections.collect::<Option<_>>()?, slots })
    }

    /// The writable addresses that instructions name directly, and so not through the GOT.
    pub fn data_addressed(&self) -> BTreeSet<u64> {
        let addresses =
            self.instructions().filter_map(|instruction| relative_operand(&instruction));
        let mut found = BTreeSet::new();
        for address in addresses.filter(|address| self.object.is_writable(*address)) {
            if found.len() < MOST_ADDRESSES {
                found.insert(address);
            }
        }
        found
    }

    /// The addresses of the C++ objects that this file constructs: it hands each to `__cxa_atexit`,
    /// as the second argument, to be destroyed.
    pub fn objects_constructed(&self) -> HashSet<u64> {
        let mut constructed = HashSet::default();
        let mut held: HashMap<Register, u64> = HashMap::default();
        for instruction in self.instructions() {
            match instruction.flow_control() {
                FlowControl::Next if instruction.op0_kind() == OpKind::Register => {
                    let register = instruction.op0_register().full_register();
                    match self.address_loaded(&instruction, &held) {
                        Some(address) => held.insert(register, address),
                        None => held.remove(&register),
                    };
                }
                FlowControl::Next | FlowControl::ConditionalBranch => {}
                FlowControl::Return => held.clear(),
                _ => {
                    let is_atexit = |callee| self.name(callee) == b"__cxa_atexit";
                    if let Some(address) = held.get(&Register::RSI)
                        && self.callee(&instruction).is_some_and(is_atexit)
                        && constructed.len() < MOST_ADDRESSES
                    {
                        constructed.insert(*address);
                    }
                    held.retain(|register, _| PRESERVED.contains(register));
                }
            }
        }
        constructed
    }

    /// Whether the function at `start` can come to call one of these, by way of this file's own code.
    pub fn reaches(&self, start: u64, imports: &[&str]) -> bool {
        let mut seen = HashSet::default();
        let mut pending = vec![start];
        while let Some(address) = pending.pop().filter(|_| seen.len() < MOST_ADDRESSES) {
            let Some(instruction) = self.instruction_at(address).filter(|_| seen.insert(address))
            else {
                continue;
            };
            if let Some(callee) = self.callee(&instruction) {
                let name = self.name(callee);
                if imports.iter().any(|import| import.as_bytes() == name) {
                    return true;
                } else if NEVER_RETURN.contains(&name) {
                    continue;
                } else if !callee.is_undefined() {
                    pending.push(callee.entry.st_value);
                }
            } else if instruction.op0_kind() == OpKind::NearBranch64 {
                pending.push(instruction.near_branch_target());
            } else {
                // A function that is passed on, as to `pthread_once`, counts as called.
                pending.extend(self.address_loaded(&instruction, &HashMap::default()));
            }
            if falls_through(&instruction) {
                pending.push(instruction.next_ip());
            }
        }
        false
    }

    fn instructions(&self) -> impl Iterator<Item = Instruction> {
        let sections = self.sections.iter();
        sections
            .flat_map(|(start, bytes)| Decoder::with_ip(64, bytes, *start, DecoderOptions::NONE))
    }

    fn instruction_at(&self, address: u64) -> Option<Instruction> {
        let bytes = self.sections.iter().find_map(|(start, bytes)| {
            let within = usize::try_from(address.checked_sub(*start)?).ok()?;
            bytes.get(within..).filter(|rest| !rest.is_empty())
        })?;
        Some(Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode())
    }

    /// The symbol that a call or a jump goes to through the GOT, at once or by way of a PLT stub.
    fn callee(&self, branch: &Instruction) -> Option<&'a Symbol> {
        let mut jump = *branch;
        if branch.op0_kind() == OpKind::NearBranch64 {
            jump = self.instruction_at(branch.near_branch_target())?;
            if jump.mnemonic() == Mnemonic::Endbr64 {
                jump = self.instruction_at(jump.next_ip())?;
            }
            if jump.mnemonic() != Mnemonic::Jmp {
                return None;
            }
        }
        let slot = relative_operand(&jump)
            .filter(|_| matches!(jump.mnemonic(), Mnemonic::Call | Mnemonic::Jmp))?;
        self.slots.get(&slot).copied()
    }

    /// The address in this file that an instruction puts in its first operand.
    fn address_loaded(
        &self,
        instruction: &Instruction,
        held: &HashMap<Register, u64>,
    ) -> Option<u64> {
        match (instruction.mnemonic(), instruction.op1_kind()) {
            (Mnemonic::Lea, _) => relative_operand(instruction),
            (Mnemonic::Mov, OpKind::Memory) => {
                let symbol = self.slots.get(&relative_operand(instruction)?)?;
                (!symbol.is_undefined()).then_some(symbol.entry.st_value)
            }
            (Mnemonic::Mov, OpKind::Register) => held.get(&instruction.op1_register()).copied(),
            // Only a program that is not position-independent has addresses as constants.
            (Mnemonic::Mov, OpKind::Immediate32 | OpKind::Immediate32to64) => {
                Some(instruction.immediate(1)).filter(|address| self.object.is_writable(*address))
            }
            _ => None,
        }
    }

    fn name(&self, symbol: &Symbol) -> &'a [u8] {
        self.object.symbols.name(symbol)
    }
}

fn relative_operand(instruction: &Instruction) -> Option<u64> {
    instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address())
}

fn falls_through(instruction: &Instruction) -> bool {
    use FlowControl::{Call, ConditionalBranch, IndirectCall, Next};
    matches!(instruction.flow_control(), Next | ConditionalBranch | Call | IndirectCall)
}
