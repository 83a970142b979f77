//! The values of a frame's variables: to show on request, and to tell a loop that goes on.

use foldhash::HashMap;

use super::objects::Heap;
use super::slots;
use super::threads::PythonFrame;
use crate::evidence::Variable;

const LONGEST_NAME: u64 = 200;
const LONGEST_STRING: u64 = 80;
/// `PyLong_SHIFT`, on any 64-bit CPU.
const DIGIT_BITS: u32 = 30;
const DIGIT_BYTES: usize = 4;
const MOST_DIGITS: u64 = 4;
/// From 3.12 an `int` has its count of digits above three bits, whose lowest two are its sign.
const TAG_BITS: u32 = 3;
const NEGATIVE: u64 = 2;

/// Each variable that is set, with its value if that is simple and else with its type.
pub fn described(heap: &Heap, frame: &PythonFrame) -> Vec<Variable> {
    let variables = slots::variables(heap, frame).unwrap_or_default().into_iter();
    variables
        .filter_map(|(name, value)| {
            Some(Variable { name: heap.text(name, LONGEST_NAME)?, value: describe(heap, value) })
        })
        .collect()
}

fn describe(heap: &Heap, object: u64) -> Option<String> {
    let layout = heap.layout;
    // A variable that an inner function shares lives in a cell.
    let in_cell = |cell| heap.pointer(cell, layout.cell_value);
    let object = heap.checked(object, "cell").map_or(Some(object), in_cell)?;
    let class = heap.type_of(object)?;
    let name = &class.name;
    let counted = |at| Some(format!("<{name} of {}>", heap.word(object, at)?));
    let simple = match name.as_str() {
        _ if !class.is_built_in => None,
        "NoneType" => Some("None".into()),
        "bool" => integer(heap, object).map(|it| if it == 0 { "False" } else { "True" }.into()),
        "int" => integer(heap, object).map(|it| it.to_string()),
        "float" | "numpy.float64" => {
            heap.word(object, layout.float_value).map(|bits| format!("{:?}", f64::from_bits(bits)))
        }
        "str" => (heap.text(object, LONGEST_STRING).map(|text| format!("{text:?}")))
            .or_else(|| counted(layout.str_length)),
        "list" | "tuple" | "bytes" | "bytearray" => counted(layout.object_size),
        "dict" => counted(layout.dict_used),
        "set" | "frozenset" => counted(layout.set_used),
        _ => None,
    };
    simple.or_else(|| Some(format!("<{name}>")))
}

fn integer(heap: &Heap, object: u64) -> Option<i128> {
    let (count, is_negative) = match heap.layout.int_tag {
        Some(at) => heap.word(object, at).map(|tag| (tag >> TAG_BITS, tag & 3 == NEGATIVE))?,
        None => heap.size(object).map(|size| ((size as i64).unsigned_abs(), (size as i64) < 0))?,
    };
    let length = Some(count).filter(|count| *count <= MOST_DIGITS)? * DIGIT_BYTES as u64;
    let bytes = heap.bytes(object, heap.layout.int_digits, length)?;
    let digits = bytes.chunks(DIGIT_BYTES).filter_map(|it| heap.machine.int_at(it, 0));
    let size = digits.rev().fold(0, |all, digit| all << DIGIT_BITS | i128::from(digit as u32));
    Some(if is_negative { -size } else { size })
}

/// The numbers in frames and the positions of their loops, at one look. What other threads can
/// change, such as a list's content, does not count.
#[derive(Default)]
pub struct Counters(HashMap<Counter, Option<String>>);

/// The addresses of a frame, of its code, and of a variable's name or an iterator.
type Counter = (u64, u64, u64);

impl Counters {
    /// Notes those of `frame`, and says whether one differs from `earlier`'s.
    pub(super) fn note(&mut self, heap: &Heap, frame: &PythonFrame, earlier: &Counters) -> bool {
        let is_a = |object, fits: fn(&str) -> bool| {
            heap.type_of(object).is_some_and(|it| it.is_built_in && fits(&it.name))
        };
        let numbers = (slots::variables(heap, frame).into_iter().flatten())
            .filter(|(_, value)| is_a(*value, |name| matches!(name, "int" | "float")))
            .map(|(name, value)| (name, describe(heap, value)));
        // Each of these starts with its position.
        let loops = (slots::stack(heap, frame).into_iter().flatten())
            .filter(|it| is_a(*it, |name| name.ends_with("_iterator") || name == "enumerate"))
            .map(|iterator| (iterator, heap.size(iterator).map(|at| at.to_string())));
        numbers.chain(loops).fold(false, |has_changed, (what, value)| {
            let counter = (frame.address, frame.code.address, what);
            let differs = earlier.0.get(&counter).is_some_and(|old| *old != value);
            self.0.insert(counter, value);
            has_changed || differs
        })
    }
}
