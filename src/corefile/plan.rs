//! Chooses what to keep of a compressed core on its one pass: the parts that analysis is likely to read.

use std::ops::Range;

use super::segments::Segments;
use crate::target::StoppedThread;
use crate::unwind::cpu;

/// Small segments hold the modules' headers and variables; they are kept whole, smallest first.
const SMALL_SEGMENT_BYTES: u64 = 48 << 20;
/// A heap starts with the loader's lists, and a stack ends with its frames.
const ENDS_BYTES: u64 = 24 << 20;
const LONGEST_END: u64 = 1 << 20;
const STACK_BYTES: u64 = 48 << 20;
/// Leaf functions use memory just below the stack pointer.
const BELOW_STACK_POINTER: u64 = 4096;
const MOST_POINTERS: usize = 2048;
const AROUND_POINTER: u64 = 256;

/// What can be chosen before the registers are known.
pub fn by_size(segments: &Segments) -> Vec<Range<u64>> {
    let mut sorted: Vec<_> = segments.loads.iter().filter(|segment| segment.saved > 0).collect();
    sorted.sort_by_key(|segment| segment.saved);
    let mut total = 0u64;
    let fitting = sorted.iter().take_while(|segment| {
        total = total.saturating_add(segment.saved.max(BELOW_STACK_POINTER));
        total <= SMALL_SEGMENT_BYTES
    });
    let (small, large) = sorted.split_at(fitting.count());
    let each = (ENDS_BYTES / (2 * large.len().max(1) as u64)).min(LONGEST_END)
        & !(BELOW_STACK_POINTER - 1);
    let ends = large.iter().filter(|_| each > 0).flat_map(|segment| {
        [segment.start, segment.end.saturating_sub(each)]
            .map(|from| segment.stored_from(from, each))
    });
    small.iter().map(|segment| segment.stored()).chain(ends).collect()
}

/// Whether [`by_size`] leaves nothing out.
pub fn keeps_all(segments: &Segments) -> bool {
    let mut sizes = segments.loads.iter().map(|segment| segment.saved.max(BELOW_STACK_POINTER));
    sizes.try_fold(SMALL_SEGMENT_BYTES, u64::checked_sub).is_some()
}

/// Each thread's stack, from its stack pointer up.
pub fn stacks(segments: &Segments, threads: &[StoppedThread]) -> Vec<Range<u64>> {
    let Some(cpu) = cpu::of(segments.machine) else { return Vec::new() };
    let each = STACK_BYTES / threads.len().max(1) as u64;
    let stack = |thread: &StoppedThread| {
        let address = cpu.stack_address(&cpu.registers(&thread.registers)?)?;
        // After an overflow the stack pointer is below the stack.
        let above = segments.loads.partition_point(|segment| segment.end <= address);
        let stack = segments.loads[above..].iter().take(2).find(|segment| segment.access.write)?;
        let start = address.saturating_sub(BELOW_STACK_POINTER);
        Some(stack.stored_from(start, each + BELOW_STACK_POINTER))
    };
    threads.iter().filter_map(stack).collect()
}

/// What registers point at, such as a mutex or an exception in a large heap.
pub fn pointed_at(segments: &Segments, threads: &[StoppedThread]) -> Vec<Range<u64>> {
    let pointers = threads.iter().flat_map(|thread| &thread.registers).filter_map(|value| {
        let start = value.saturating_sub(AROUND_POINTER);
        Some(segments.at(*value)?.stored_from(start, 2 * AROUND_POINTER))
    });
    pointers.take(MOST_POINTERS).collect()
}
