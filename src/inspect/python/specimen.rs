//! Builds the memory of a small Python process, for any version and byte order.

use super::interpreter::Interpreter;
use super::layout::Layout;
use super::locks::Locks;
use super::threads::PythonThread;
use super::variables::{self, Counters};
use crate::elf::Machine;
use crate::target::Memory;

pub const BASE: u64 = 0x1_0000;
/// More than any of the structures has before its last field that is read.
const STRUCTURE_BYTES: u64 = 416;
const RUNTIME_BYTES: u64 = 1280;

pub struct Image {
    pub bytes: Vec<u8>,
    pub interpreter: Interpreter,
    /// The frames of its one thread, innermost first.
    #[cfg_attr(not(test), expect(dead_code, reason = "only tests use it"))]
    pub frames: Vec<u64>,
}

impl Memory for Image {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let stored = self.bytes.get(address.wrapping_sub(BASE) as usize..).unwrap_or_default();
        std::io::Read::read(&mut &*stored, buffer).unwrap_or(0)
    }
}

impl Image {
    /// Its thread is in `größe` at line 12 of `网格.py`, which `solve` called at line 42 of `run.py`.
    /// Each has a variable `step`, which is -7.
    pub fn new(minor: u8, big_endian: bool) -> Image {
        let machine = Machine { number: 0, big_endian, word_bytes: 8 };
        // Any distinct offsets will do for those that the interpreter states itself.
        let layout = Layout::of(minor, Some).unwrap();
        let interpreter = Interpreter { layout, machine, runtime: BASE, types: Vec::new() };
        let mut image = Image { bytes: Vec::new(), interpreter, frames: Vec::new() };
        let layout = &image.interpreter.layout.clone();
        let runtime = image.reserve(RUNTIME_BYTES);
        let [first, state, cframe] = [(); 3].map(|()| image.reserve(STRUCTURE_BYTES));
        let outer = image.frame("solve", "run.py", 40, 0);
        let inner = image.frame("größe", "网格.py", 10, outer);
        image.put(runtime + layout.runtime_interpreters, 8, first);
        image.put(first + layout.interpreter_threads, 8, state);
        image.put(state + layout.thread_interpreter, 8, first);
        let pointers = [
            (state, layout.thread_frame, inner),
            (state, layout.thread_cframe, cframe),
            (cframe, layout.cframe_frame, inner),
        ];
        for (base, at, value) in pointers {
            at.into_iter().for_each(|at| image.put(base + at, 8, value));
        }
        Image { frames: vec![inner, outer], ..image }
    }

    /// Reads all that is ever read of a process.
    pub fn read_all(&self) -> Vec<PythonThread> {
        let heap = self.interpreter.heap(self);
        let threads = self.interpreter.threads(&heap);
        let locks =
            Locks::new(&heap, threads.iter().zip(1..).map(|(it, id)| (it, Some(id))).collect());
        for thread in &threads {
            locks.for_gil(thread.ident).or(locks.for_lock(thread, thread.ident));
            for frame in thread.frames() {
                let _ = (frame.line(), variables::described(&heap, frame));
                let _ = (
                    Counters::default().note(&heap, frame, &Counters::default()),
                    super::slots::guarded(&heap, frame),
                );
            }
        }
        threads
    }

    pub fn put(&mut self, address: u64, size: usize, value: u64) {
        let (little, big) = (value.to_le_bytes(), value.to_be_bytes());
        let bytes =
            if self.interpreter.machine.big_endian { &big[8 - size..] } else { &little[..size] };
        self.bytes[(address - BASE) as usize..][..size].copy_from_slice(bytes);
    }

    fn reserve(&mut self, length: u64) -> u64 {
        let start = self.bytes.len();
        self.bytes.resize(start + length as usize, 0);
        BASE + start as u64
    }

    fn put_each(&mut self, address: u64, size: usize, values: impl Iterator<Item = u64>) {
        (address..).step_by(size).zip(values).for_each(|(at, value)| self.put(at, size, value));
    }

    fn object(&mut self, type_name: &str, size: u64) -> u64 {
        let layout = self.interpreter.layout.clone();
        let (name, class) = (self.reserve(8), self.reserve(layout.type_flags + 8));
        let object = self.reserve(STRUCTURE_BYTES);
        self.put_each(name, 1, type_name.bytes().map(u64::from));
        self.put(class + layout.type_name, 8, name);
        self.put(object + layout.object_type, 8, class);
        self.put(object + layout.object_size, 8, size);
        object
    }

    fn text(&mut self, text: &str) -> u64 {
        let layout = self.interpreter.layout.clone();
        let object = self.object("str", text.chars().count() as u64);
        // The word that a compiler makes of `kind`, `compact` and `ascii`, in each byte order.
        let (width, data, little, big) = match text.chars().max() {
            Some('\u{100}'..) => (2, layout.str_compact_data, 0x28, 0x1400_0000),
            Some('\u{80}'..) => (1, layout.str_compact_data, 0x24, 0x0c00_0000),
            _ => (1, layout.str_ascii_data, 0x64, 0x0e00_0000),
        };
        let state = if self.interpreter.machine.big_endian { big } else { little };
        self.put(object + layout.str_state, 4, state);
        self.put_each(object + data, width, text.chars().map(u64::from));
        object
    }

    /// It stands at its third instruction, two lines below its first.
    fn frame(&mut self, name: &str, file: &str, first_line: u64, previous: u64) -> u64 {
        let layout = self.interpreter.layout.clone();
        let (table, index): (&[u8], _) = match layout.minor {
            ..=9 => (&[0, 1, 4, 1, 2, 1], 4),
            10 => (&[4, 1, 2, 1, 2, 1], 2),
            _ => (&[0xd9, 0, 0, 0xd8, 0, 0, 0xd8, 0, 0], 4),
        };
        let lines = self.object("bytes", table.len() as u64);
        self.put_each(lines + layout.bytes_data, 1, table.iter().copied().map(u64::from));
        let (variables, variable) = (self.object("tuple", 1), self.text("step"));
        self.put(variables + layout.tuple_items, 8, variable);
        let step = self.object("int", if layout.int_tag.is_some() { 0b1010 } else { u64::MAX });
        self.put(step + layout.int_digits, 4, 7);
        let (code, name, file) = (self.object("code", 0), self.text(name), self.text(file));
        let frame = self.reserve(STRUCTURE_BYTES);
        for (address, value) in [
            (code + layout.code_name, name),
            (code + layout.code_file, file),
            (code + layout.code_lines, lines),
            (code + layout.code_variables, variables),
            (frame + layout.frame_code, code),
            (frame + layout.frame_previous, previous),
            (frame + layout.frame_slots, step),
        ] {
            self.put(address, 8, value);
        }
        self.put(code + layout.code_first_line, 4, first_line);
        match layout.code_instructions {
            Some(at) => self.put(frame + layout.frame_instruction, 8, code + at + index),
            None => self.put(frame + layout.frame_instruction, 4, index),
        }
        frame
    }
}
