//! A frame's slots: its variables, and after them its stack of values.

use super::objects::{Heap, WORD, untagged};
use super::tables::handler_depth;
use super::threads::PythonFrame;

const MOST_SLOTS: u64 = 256;

/// The tuple of its variables' names, and its length.
fn names(heap: &Heap, frame: &PythonFrame) -> Option<(u64, u64)> {
    let names = heap.pointer(frame.code.address, heap.layout.code_variables)?;
    Some((names, heap.size(heap.checked(names, "tuple")?)?))
}

fn objects(heap: &Heap, start: u64, count: u64) -> Option<Vec<u64>> {
    Some(heap.words(start, 0, count.min(MOST_SLOTS))?.into_iter().map(untagged).collect())
}

/// The name and the value of each variable that has one, as objects.
pub fn variables(heap: &Heap, frame: &PythonFrame) -> Option<Vec<(u64, u64)>> {
    let (names, count) = names(heap, frame)?;
    let names = objects(heap, names.checked_add(heap.layout.tuple_items)?, count)?;
    let values = objects(heap, frame.address.checked_add(heap.layout.frame_slots)?, count)?;
    Some(names.into_iter().zip(values).filter(|(_, value)| *value != 0).collect())
}

fn stack_start(heap: &Heap, frame: &PythonFrame) -> Option<u64> {
    match &heap.layout.blocks {
        Some(blocks) => heap.pointer(frame.address, blocks.stack),
        None => {
            let variables = names(heap, frame)?.1.checked_mul(WORD)?;
            frame.address.checked_add(heap.layout.frame_slots)?.checked_add(variables)
        }
    }
}

/// Its whole stack. Where the top is, only a register knows, so the last ones may be left-overs.
pub fn stack(heap: &Heap, frame: &PythonFrame) -> Option<Vec<u64>> {
    let size = heap.int(frame.code.address, heap.layout.code_stack_size)?;
    objects(heap, stack_start(heap, frame)?, size.try_into().ok()?)
}

/// The part of its stack that the innermost `try` or `with` around it keeps, which is surely in use.
pub fn guarded(heap: &Heap, frame: &PythonFrame) -> Option<Vec<u64>> {
    let depth = match &heap.layout.blocks {
        Some(blocks) => {
            let count = u64::try_from(heap.int(frame.address, blocks.count)?).ok()?;
            let level = blocks.first_level + count.checked_sub(1)? * blocks.bytes;
            heap.int(frame.address, level)?.try_into().ok()?
        }
        None => {
            let read = || heap.table(heap.pointer(frame.code.address, heap.layout.code_handlers?)?);
            handler_depth(frame.code.handlers.get_or_init(read).as_ref()?, frame.offset?)?
        }
    };
    objects(heap, stack_start(heap, frame)?, depth)
}
