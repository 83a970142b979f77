//! Follows the interpreter's lists: each thread's state, its frames, and their code.

use std::cell::OnceCell;
use std::iter::successors;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::objects::{Heap, untagged};
use super::tables::{INSTRUCTION_BYTES, Lines};

const MOST_INTERPRETERS: usize = 256;
const MOST_THREADS: usize = 1 << 16;
/// Of all threads together.
const MOST_FRAMES: usize = 1 << 18;
const LONGEST_NAME: u64 = 4096;
/// `FRAME_OWNED_BY_GENERATOR`.
const GENERATOR: u64 = 1;

pub struct PythonThread {
    /// The address of its `PyThreadState`.
    pub state: u64,
    /// Its `pthread_t`.
    pub ident: u64,
    /// The address of its interpreter's GIL.
    pub gil: Option<u64>,
    /// Innermost first.
    pub calls: Vec<Call>,
    /// No frame was lost.
    pub is_whole: bool,
}

/// One native call of the evaluator. From 3.11 it runs any number of frames.
#[derive(Default)]
pub struct Call {
    /// An address among that call's own variables, on the thread's stack. 3.8 and 3.9 keep none.
    pub anchor: Option<u64>,
    /// Innermost first.
    pub frames: Vec<PythonFrame>,
}

pub struct PythonFrame {
    pub address: u64,
    pub code: Rc<Code>,
    /// Of the current instruction; `None` before the first.
    pub offset: Option<u64>,
}

pub struct Code {
    pub address: u64,
    pub name: Arc<str>,
    pub file: Arc<str>,
    first_line: i32,
    lines: Option<Lines>,
    /// The offset before which a frame is still being set up.
    first_traceable: Option<u64>,
    /// Its table of exception handlers, once a frame has needed it.
    pub handlers: OnceCell<Option<Vec<u8>>>,
}

impl PythonThread {
    pub fn frames(&self) -> impl Iterator<Item = &PythonFrame> {
        self.calls.iter().flat_map(|call| &call.frames)
    }
}

impl PythonFrame {
    pub fn line(&self) -> Option<u32> {
        match self.offset {
            Some(offset) => self.code.lines.as_ref()?.at(offset),
            None => self.code.first_line.try_into().ok(),
        }
    }
}

struct ThreadReader<'a> {
    heap: &'a Heap<'a>,
    codes: HashMap<u64, Option<Rc<Code>>>,
    /// No frame is on two stacks, or twice on one.
    seen: HashSet<u64>,
}

pub fn read(heap: &Heap, runtime: u64) -> Vec<PythonThread> {
    let layout = heap.layout;
    let mut reader = ThreadReader { heap, codes: HashMap::default(), seen: HashSet::default() };
    let first = heap.pointer(runtime, layout.runtime_interpreters);
    let interpreters = list(heap, first, layout.interpreter_next).take(MOST_INTERPRETERS);
    let states = interpreters.flat_map(|interpreter| {
        let gil = layout.interpreter_gil.and_then(|at| heap.pointer(interpreter, at));
        let gil = gil.or(layout.runtime_gil.map(|at| runtime.wrapping_add(at)));
        list(heap, heap.pointer(interpreter, layout.interpreter_threads), layout.thread_next)
            .take_while(move |it| heap.word(*it, layout.thread_interpreter) == Some(interpreter))
            .map(move |state| (state, gil))
    });
    states.take(MOST_THREADS).filter_map(|(state, gil)| reader.thread(state, gil)).collect()
}

/// The members of a linked list, each once.
fn list<'a>(heap: &'a Heap, first: Option<u64>, next: u64) -> impl Iterator<Item = u64> + 'a {
    let mut seen = HashSet::default();
    successors(first, move |member| heap.pointer(*member, next))
        .take_while(move |member| seen.insert(*member))
}

impl ThreadReader<'_> {
    fn thread(&mut self, state: u64, gil: Option<u64>) -> Option<PythonThread> {
        let (heap, layout) = (self.heap, self.heap.layout);
        let ident = heap.word(state, layout.thread_ident)?;
        let cframe = layout.thread_cframe.and_then(|at| heap.pointer(state, at));
        let innermost = match layout.cframe_frame {
            Some(at) => heap.word(cframe?, at),
            None => heap.word(state, layout.thread_frame?),
        };
        let mut calls = vec![Call::default()];
        let mut next = innermost;
        while let Some(frame) = next.filter(|frame| *frame != 0 && self.is_new(*frame)) {
            next = self.step(frame, &mut calls);
        }
        let is_whole = next == Some(0);
        calls.pop_if(|call| call.frames.is_empty());
        if let Some(previous) = layout.cframe_previous {
            // The last of them is part of the thread's state, and belongs to no call.
            let cframes: Vec<u64> = list(heap, cframe, previous).take(calls.len() + 2).collect();
            if cframes.len() == calls.len() + 1 || !is_whole {
                calls.iter_mut().zip(cframes).for_each(|(call, it)| call.anchor = Some(it));
            }
        }
        Some(PythonThread { state, ident, gil, calls, is_whole })
    }

    fn is_new(&mut self, frame: u64) -> bool {
        self.seen.len() < MOST_FRAMES && self.seen.insert(frame)
    }

    /// Adds the frame at `address` to the last of `calls`, and gives the address of its caller.
    fn step(&mut self, address: u64, calls: &mut Vec<Call>) -> Option<u64> {
        let (layout, machine) = (self.heap.layout, self.heap.machine);
        let head = self.heap.bytes(address, 0, layout.frame_slots)?;
        let field = |at: u64, size| machine.number_at(&head, at as usize, size);
        let owner = layout.frame_owner.and_then(|at| field(at, 1));
        let call = calls.last_mut()?;
        if layout.entry_owner.is_some_and(|entry| owner >= Some(entry)) {
            call.anchor = Some(address);
            calls.push(Call::default());
            return field(layout.frame_previous, 8);
        }
        let code = self.code(untagged(field(layout.frame_code, 8)?))?;
        let offset = match layout.code_instructions {
            Some(at) => {
                field(layout.frame_instruction, 8)?.checked_sub(code.address.wrapping_add(at))
            }
            None => {
                let index = machine.int_at(&head, layout.frame_instruction as usize)?;
                let unit = if layout.minor >= 10 { INSTRUCTION_BYTES } else { 1 };
                u64::try_from(index).ok().map(|index| index * unit)
            }
        };
        if offset >= code.first_traceable || owner == Some(GENERATOR) {
            call.frames.push(PythonFrame { address, code, offset });
        }
        let is_entry = layout.frame_is_entry.and_then(|at| field(at, 1));
        if is_entry.map_or(owner.is_none(), |flag| flag != 0) {
            calls.push(Call::default());
        }
        field(layout.frame_previous, 8)
    }

    fn code(&mut self, address: u64) -> Option<Rc<Code>> {
        let (heap, layout) = (self.heap, self.heap.layout);
        let read = || {
            heap.checked(address, "code")?;
            let text = |at| heap.text(heap.pointer(address, at)?, LONGEST_NAME).map(Arc::from);
            let first_line = heap.int(address, layout.code_first_line)?;
            let table = heap.pointer(address, layout.code_lines).and_then(|it| heap.table(it));
            let first_traceable = layout.code_first_traceable.and_then(|at| heap.int(address, at));
            Some(Rc::new(Code {
                address,
                name: text(layout.code_name)?,
                file: text(layout.code_file)?,
                first_line,
                lines: table.map(|table| Lines::decode(layout.minor, &table, first_line)),
                first_traceable: first_traceable.map(|it| u64::from(it as u32) * INSTRUCTION_BYTES),
                handlers: OnceCell::new(),
            }))
        };
        self.codes.entry(address).or_insert_with(read).clone()
    }
}
