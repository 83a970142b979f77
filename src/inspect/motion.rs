//! Tells a thread that stands still from one that has come round to the same place.
//!
//! A loop that spends its time in one call has the same stack at every look. Its callers'
//! variables, such as the step counter, do change; those of a thread that is stuck cannot.

use std::hash::{DefaultHasher, Hash, Hasher};

use foldhash::HashMap;

use super::python::Counters;
use super::space::Space;
use crate::evidence::Thread;
use crate::target::{Memory, StoppedThread};
use crate::unwind::{Stack, StackFrame, cpu};

/// Of a larger frame, this much at each end is compared.
const FRAME_END_BYTES: u64 = 2048;

/// A digest of the variables of each frame of each thread, at one look.
#[derive(Default)]
pub struct Motion {
    pub(super) threads: HashMap<u64, Vec<Digest>>,
    pub(super) python: Counters,
}

pub(super) struct Digest {
    pc: u64,
    frame_address: u64,
    registers: u64,
    memory: u64,
    /// Of a thread that was left asleep, few registers are known.
    has_registers: bool,
}

impl Motion {
    /// `stacks` are those of the target's threads, with the registers of every frame.
    pub(super) fn new(space: &Space, stacks: &[Stack]) -> Motion {
        let Some(cpu) = cpu::of(space.target.machine) else { return Motion::default() };
        let threads = space.target.threads.iter().zip(stacks).map(|(thread, stack)| {
            let digest = |frame| digest(space, frame, cpu.stack_pointer(), thread);
            (
                thread.id,
                stack.frames.iter().take(Thread::INNERMOST_KEPT).filter_map(digest).collect(),
            )
        });
        Motion { threads: threads.collect(), ..Motion::default() }
    }

    /// Marks the frames of `thread`, from this look, whose variables differ from `earlier`'s.
    pub(super) fn mark(&self, thread: &mut Thread, earlier: &Motion) {
        let Some((now, before)) =
            thread.id.and_then(|id| self.threads.get(&id).zip(earlier.threads.get(&id)))
        else {
            return;
        };
        let differs = |now: &&Digest| {
            let same_place = |old: &&Digest| old.frame_address == now.frame_address;
            before.iter().find(same_place).is_some_and(|old| {
                let are_comparable = old.has_registers && now.has_registers;
                old.memory != now.memory || are_comparable && old.registers != now.registers
            })
        };
        for changed in now.iter().filter(differs) {
            let frames = thread.frames.iter_mut();
            for frame in frames.filter(|frame| frame.pc.is_some_and(|pc| pc.0 == changed.pc)) {
                frame.changed = true;
            }
        }
    }
}

fn digest(
    memory: &dyn Memory,
    frame: &StackFrame,
    sp: u16,
    thread: &StoppedThread,
) -> Option<Digest> {
    let registers = frame.registers.as_ref()?;
    let (low, high) = (registers.get(sp)?, frame.frame_address?);
    let length = high.checked_sub(low)?.min(FRAME_END_BYTES);
    let ends = [low, high - length].map(|start| {
        let mut bytes = memory.bytes(start, length as usize);
        // Our own stop changes these.
        for address in thread.time_left.iter().cloned().flatten() {
            if let Some(byte) = bytes.get_mut(address.wrapping_sub(start) as usize) {
                *byte = 0;
            }
        }
        bytes
    });
    Some(Digest {
        pc: frame.pc,
        frame_address: high,
        registers: hash(Vec::from_iter(registers.values().filter(|value| *value != frame.pc))),
        memory: hash(ends),
        has_registers: !thread.is_undisturbed,
    })
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
