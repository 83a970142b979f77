//! Reads Python's objects. Each is checked against its type, since the heap may be damaged.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;

use super::layout::Layout;
use crate::elf::Machine;
use crate::target::Memory;

pub const WORD: u64 = 8;
const LONGEST_TYPE_NAME: usize = 100;
const LONGEST_TABLE: u64 = 1 << 20;
/// Of one process, so that no heap takes more time or memory than this allows.
const MOST_BYTES_READ: usize = 128 << 20;
/// What a read counts for at least.
const LEAST_READ_BYTES: usize = 64;
/// `Py_TPFLAGS_HEAPTYPE`: the type was made at run time, and so may have any name.
const HEAP_TYPE: u64 = 1 << 9;

pub struct Heap<'a> {
    memory: &'a dyn Memory,
    pub machine: Machine,
    pub layout: &'a Layout,
    types: RefCell<HashMap<u64, Option<Rc<Type>>>>,
    allowance: Cell<usize>,
}

pub struct Type {
    pub name: String,
    pub is_built_in: bool,
}

impl<'a> Heap<'a> {
    pub fn new(memory: &'a dyn Memory, machine: Machine, layout: &'a Layout) -> Self {
        let allowance = Cell::new(MOST_BYTES_READ);
        Heap { memory, machine, layout, types: RefCell::default(), allowance }
    }

    /// All of them, or none.
    pub fn bytes(&self, base: u64, at: u64, length: u64) -> Option<Vec<u8>> {
        let length = usize::try_from(length).ok()?;
        self.allowance.set(self.allowance.get().checked_sub(length.max(LEAST_READ_BYTES))?);
        Some(self.memory.bytes(base.checked_add(at)?, length)).filter(|it| it.len() == length)
    }

    pub fn word(&self, base: u64, at: u64) -> Option<u64> {
        self.machine.word_at(&self.bytes(base, at, WORD)?, 0)
    }

    pub fn words(&self, base: u64, at: u64, count: u64) -> Option<Vec<u64>> {
        Some(self.machine.words(&self.bytes(base, at, count.checked_mul(WORD)?)?).collect())
    }

    /// `None` if it is null.
    pub fn pointer(&self, base: u64, at: u64) -> Option<u64> {
        self.word(base, at).filter(|pointer| *pointer != 0)
    }

    pub fn int(&self, base: u64, at: u64) -> Option<i32> {
        self.machine.int_at(&self.bytes(base, at, 4)?, 0)
    }

    pub fn type_of(&self, object: u64) -> Option<Rc<Type>> {
        let address = self.pointer(object, self.layout.object_type)?;
        let read = || {
            let name = self.pointer(address, self.layout.type_name)?;
            let name = self.memory.text(name, LONGEST_TYPE_NAME)?;
            let is_built_in = self.word(address, self.layout.type_flags)? & HEAP_TYPE == 0;
            Some(Rc::new(Type { name, is_built_in }))
        };
        self.types.borrow_mut().entry(address).or_insert_with(read).clone()
    }

    /// The object, if it has this built-in type.
    pub fn checked(&self, object: u64, type_name: &str) -> Option<u64> {
        self.type_of(object).filter(|it| it.is_built_in && it.name == type_name).map(|_| object)
    }

    /// The length of a list, a tuple or a `bytes`.
    pub fn size(&self, object: u64) -> Option<u64> {
        self.word(object, self.layout.object_size)
    }

    /// The content of a `bytes`.
    pub fn table(&self, object: u64) -> Option<Vec<u8>> {
        let length = self.size(self.checked(object, "bytes")?).filter(|it| *it <= LONGEST_TABLE)?;
        self.bytes(object, self.layout.bytes_data, length)
    }

    /// A `str` of at most `longest` characters.
    pub fn text(&self, object: u64, longest: u64) -> Option<String> {
        let layout = self.layout;
        let length = self.word(self.checked(object, "str")?, layout.str_length)?;
        let state = self.int(object, layout.str_state)? as u32;
        // A big-endian CPU fills bit fields from the top of the word.
        let field = |first: u32, bits: u32| {
            let shift = if self.machine.big_endian { u32::BITS - first - bits } else { first };
            (state >> shift) & ((1 << bits) - 1)
        };
        let width = field(layout.str_kind_bit, 3) as usize;
        if length > longest || field(layout.str_compact_bit, 1) == 0 || ![1, 2, 4].contains(&width)
        {
            return None;
        }
        let is_ascii = field(layout.str_ascii_bit, 1) == 1;
        let data = if is_ascii { layout.str_ascii_data } else { layout.str_compact_data };
        let bytes = self.bytes(object, data, length * width as u64)?;
        let points = bytes.chunks(width).filter_map(|it| self.machine.number_at(it, 0, width));
        let character = |point| char::from_u32(point as u32).unwrap_or(char::REPLACEMENT_CHARACTER);
        Some(points.map(character).collect())
    }
}

/// The object in a frame's slot. From 3.14 its lowest bit says whether it is borrowed.
pub fn untagged(slot: u64) -> u64 {
    slot & !1
}
