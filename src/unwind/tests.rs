//! Walks tiny stacks that are built word by word. Each CPU's file tests its own conventions with these.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use goblin::elf::header::{EM_SPARCV9, EM_X86_64};

use super::rule::{Cfa, Saved};
use super::{Code, Depth, Function, Program, Rule, Stack, Walker, cpu};
use crate::elf::Machine;
use crate::evidence::FoundBy::{self, Cfi, Registers, Scan};
use crate::target::{Mapping, Memory};

/// Each function is 0x100 bytes long.
const CODE: Range<u64> = 0x1000..0x2000;
const STACK: Range<u64> = 0x8000..0x1_0000;
pub const LEAF: u64 = 0x1000;
pub const CALLER: u64 = 0x1100;
pub const HANDLER: u64 = 0x1200;
pub const TRAMPOLINE: u64 = 0x1300;
/// The entry point, with which a stack ends.
pub const START: u64 = 0x1f00;
pub const SP: u64 = 0x9000;

const DEPTH: Depth =
    Depth { walked: 1000, guesses: 4, innermost: 100, outermost: 10, all_registers: false };

/// A process whose code and stack are zeros until they are written.
pub struct Toy {
    machine: Machine,
    bytes: Vec<u8>,
    rules: BTreeMap<u64, Arc<Rule>>,
    mappings: Vec<Mapping>,
}

impl Toy {
    pub fn new(number: u16) -> Toy {
        let machine = Machine { number, big_endian: number == EM_SPARCV9, word_bytes: 8 };
        let mapping = |Range { start, end }| Mapping { start, end, ..Mapping::default() };
        let (bytes, mappings) = (vec![0; STACK.end as usize], [CODE, STACK].map(mapping).into());
        Toy { machine, bytes, rules: BTreeMap::new(), mappings }
    }

    /// Writes numbers of `size` bytes each.
    pub fn put(&mut self, address: u64, size: usize, numbers: &[u64]) -> &mut Toy {
        for (place, number) in self.bytes[address as usize..].chunks_mut(size).zip(numbers) {
            place.copy_from_slice(&number.to_le_bytes()[..size]);
            if self.machine.big_endian {
                place.reverse();
            }
        }
        self
    }

    /// Gives a whole function one rule, whose frame address is a register plus an offset.
    pub fn cfi(
        &mut self,
        function: u64,
        (number, offset): (u16, i64),
        return_column: u16,
        saved: Vec<(u16, Saved)>,
    ) -> &mut Toy {
        let cfa = Cfa::Register { number, offset };
        let rule = Rule {
            code: 0..0,
            cfa,
            saved,
            return_column,
            signal_frame: false,
            window_saved: false,
        };
        self.rules.insert(function, Arc::new(rule));
        self
    }

    /// `registers` are by their places in the kernel's order; the others are 0.
    pub fn walk(&self, registers: &[(usize, u64)]) -> Stack {
        self.walk_to(DEPTH, registers)
    }

    fn walk_to(&self, depth: Depth, registers: &[(usize, u64)]) -> Stack {
        let mut kernel = [0; 48];
        registers.iter().for_each(|(place, value)| kernel[*place] = *value);
        let cpu = cpu::of(self.machine).unwrap();
        Walker::new(cpu, self, self.machine).walk(cpu.registers(&kernel).unwrap(), depth)
    }
}

/// The frames of a stack that must have been walked to its end.
pub fn whole(stack: &Stack) -> Vec<(u64, FoundBy)> {
    assert_eq!(stack.stopped_early, None, "{stack:x?}");
    stack.frames.iter().map(|frame| (frame.pc, frame.found_by)).collect()
}

impl Memory for Toy {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let Some(mapping) = Mapping::find(&self.mappings, address) else { return 0 };
        let count = buffer.len().min((mapping.end - address) as usize);
        buffer[..count].copy_from_slice(&self.bytes[address as usize..][..count]);
        count
    }
}

impl Program for Toy {
    fn rule(&self, address: u64) -> Option<Arc<Rule>> {
        self.rules.get(&self.function(address)?.start).cloned()
    }

    fn function(&self, address: u64) -> Option<Function> {
        let start = address & !0xff;
        CODE.contains(&address).then(|| Function { start, end: start + 0x100, symbol: b"f" })
    }

    fn code(&self, address: u64) -> Code {
        if CODE.contains(&address) { Code::Readable } else { Code::None }
    }

    fn module_base(&self, address: u64) -> Option<u64> {
        CODE.contains(&address).then_some(CODE.start)
    }

    fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    fn entry_point(&self) -> Option<u64> {
        Some(START)
    }
}

const RIP: usize = 16;
const RSP: usize = 19;

/// An x86-64 process in which `CALLER` has a frame of this size, with its return address on top.
fn with_frames_of(bytes: i64) -> Toy {
    let mut toy = Toy::new(EM_X86_64);
    toy.cfi(CALLER, (7, bytes), 16, vec![(16, Saved::AtOffset(-8))]);
    toy
}

#[test]
fn a_call_that_ends_its_function_is_looked_up_in_that_function() {
    let stack =
        with_frames_of(8).put(SP, 8, &[HANDLER, START + 5]).walk(&[(RIP, CALLER), (RSP, SP)]);
    assert_eq!(whole(&stack), [(CALLER, Registers), (HANDLER, Cfi), (START + 5, Cfi)]);
    assert_eq!([stack.frames[0].site, stack.frames[1].site], [CALLER, HANDLER - 1]);
}

#[test]
fn of_a_deep_stack_both_ends_are_kept_and_the_rest_is_counted() {
    let mut toy = with_frames_of(8);
    toy.put(SP, 8, &[CALLER + 5; 500]).put(SP + 8 * 500, 8, &[START + 5]);
    let registers = [(RIP, CALLER), (RSP, SP)];
    let stack = toy.walk(&registers);
    assert_eq!((stack.frames.len(), stack.omitted), (110, Some((392, 100))));
    assert_eq!(whole(&stack).last(), Some(&(START + 5, Cfi)));
    let cut = toy.walk_to(Depth { walked: 50, ..DEPTH }, &registers);
    assert_eq!(cut.stopped_early.unwrap(), "the stack is deeper than 50 frames");
}

#[test]
fn a_frame_that_leads_to_itself_ends_the_walk() {
    let stack = with_frames_of(0).put(SP - 8, 8, &[CALLER + 5]).walk(&[(RIP, CALLER), (RSP, SP)]);
    assert_eq!(stack.frames.len(), 2);
    assert!(stack.stopped_early.unwrap().contains("the stack is damaged"));
}

#[test]
fn an_overwritten_return_address_is_named() {
    let stack = with_frames_of(8).put(SP, 8, &[0x4141_4141]).walk(&[(RIP, CALLER), (RSP, SP)]);
    assert!(stack.stopped_early.unwrap().starts_with("0x41414141 is not code"));
}

#[test]
fn a_guess_takes_only_an_address_that_follows_a_call_and_is_marked() {
    let mut toy = Toy::new(EM_X86_64);
    // `call *%rax`
    toy.put(START, 1, &[0xff, 0xd0]).put(SP, 8, &[7, CALLER + 9, START + 2]);
    let registers = [(RIP, LEAF + 9), (RSP, SP)];
    assert_eq!(whole(&toy.walk(&registers)), [(LEAF + 9, Registers), (START + 2, Scan)]);
    assert_eq!(toy.walk_to(Depth { guesses: 0, ..DEPTH }, &registers).frames.len(), 1);
}
