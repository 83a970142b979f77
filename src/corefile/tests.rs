//! Reads cores that are built here, a note and a segment at a time.

use std::io::Write;

use goblin::elf::header::{EM_386, EM_SPARCV9, EM_X86_64};

use super::Core;
use crate::elf::Machine;
use crate::input::Input;

const X86_64: Machine = Machine { number: EM_X86_64, big_endian: false, word_bytes: 8 };
const SPARC: Machine = Machine { number: EM_SPARCV9, big_endian: true, word_bytes: 8 };
const I386: Machine = Machine { number: EM_386, big_endian: false, word_bytes: 4 };

/// An offset, a size and a value.
type Field = (usize, usize, u64);

struct Draft {
    machine: Machine,
    notes: Vec<u8>,
    /// Each segment's address and size, and what was saved of it.
    loads: Vec<(u64, u64, Vec<u8>)>,
}

impl Draft {
    fn new(machine: Machine) -> Draft {
        Draft { machine, notes: Vec::new(), loads: Vec::new() }
    }

    /// An x86-64 core whose only thread took no signal.
    fn running() -> Draft {
        Draft::new(X86_64).note(1, 336, &[(32, 4, 7)], b"")
    }

    fn record(&self, length: usize, fields: &[Field]) -> Vec<u8> {
        let mut bytes = vec![0; length];
        for &(at, size, value) in fields {
            bytes[at..at + size].copy_from_slice(&value.to_le_bytes()[..size]);
            if self.machine.big_endian {
                bytes[at..at + size].reverse();
            }
        }
        bytes
    }

    fn note(mut self, kind: u64, length: usize, fields: &[Field], tail: &[u8]) -> Draft {
        let header =
            self.record(12, &[(0, 4, 5), (4, 4, (length + tail.len()) as u64), (8, 4, kind)]);
        let content = self.record(length, fields);
        self.notes.extend([&header[..], b"CORE\0\0\0\0", &content, tail].concat());
        self.notes.resize(self.notes.len().next_multiple_of(4), 0);
        self
    }

    fn load(mut self, address: u64, size: u64, saved: &[u8]) -> Draft {
        self.loads.push((address, size, saved.into()));
        self
    }

    fn bytes(&self) -> Vec<u8> {
        let Machine { number, big_endian, word_bytes: word } = self.machine;
        let (header_size, entry_size) = if word == 8 { (64, 56) } else { (52, 32) };
        let count = 1 + self.loads.len();
        let identity = [
            (4, 1, word as u64 / 4),
            (5, 1, 1 + u64::from(big_endian)),
            (16, 2, 4),
            (18, 2, number.into()),
        ];
        let table = [(24 + word, word, header_size as u64), (header_size - 8, 2, count as u64)];
        let mut file = self.record(header_size, &[&identity[..], &table].concat());
        file[..4].copy_from_slice(b"\x7fELF");
        let (notes, mut data) = ((0, 0, self.notes.clone()), Vec::new());
        for (index, (address, size, saved)) in [&notes].into_iter().chain(&self.loads).enumerate() {
            let offset = (header_size + count * entry_size + data.len()) as u64;
            let words = [(1, offset), (2, *address), (4, saved.len() as u64), (5, *size)];
            let mut fields = Vec::from(words.map(|(place, value)| (place * word, word, value)));
            fields.push((0, 4, if index == 0 { 4 } else { 1 }));
            file.extend(self.record(entry_size, &fields));
            data.extend(saved);
        }
        [file, data].concat()
    }
}

fn input(bytes: &[u8]) -> Input {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    Input::open(file.path()).unwrap()
}

#[test]
fn the_first_thread_took_the_signal_though_every_thread_carries_it() {
    let draft = Draft::new(X86_64)
        .note(1, 336, &[(12, 2, 11), (32, 4, 72), (112 + 8 * 16, 8, 0x1234)], b"")
        .note(3, 40, &[(24, 4, 70), (28, 4, 69)], &[&b"solver"[..], &[0; 90]].concat())
        .note(0x5349_4749, 128, &[(0, 4, 11), (8, 4, 1), (16, 8, 0x18)], b"")
        .note(1, 336, &[(12, 2, 11), (32, 4, 70)], b"");
    let input = input(&draft.bytes());
    let core = Core::open(&input).unwrap();
    let target = core.target();
    let threads = target.threads.iter().map(|thread| (thread.id, thread.crashed));
    assert_eq!(Vec::from_iter(threads), [(72, true), (70, false)]);
    assert_eq!(target.threads[0].registers[16], 0x1234);
    let process = target.process;
    assert_eq!((process.pid, process.parent_pid), (Some(70), Some(69)));
    assert_eq!(process.program.as_deref(), Some("solver"));
    assert_eq!(process.signal.unwrap().address.unwrap().0, 0x18);
}

#[test]
fn word_size_byte_order_and_signal_numbers_are_the_cpus() {
    let cases = [
        (I386, [(12, 2, 7), (24, 4, 9), (72, 4, 0xabcd)]),
        (SPARC, [(12, 2, 10), (32, 4, 9), (112, 8, 0xabcd)]),
    ];
    for (machine, fields) in cases {
        let input = input(&Draft::new(machine).note(1, 408, &fields, b"").bytes());
        let core = Core::open(&input).unwrap();
        let target = core.target();
        assert_eq!((target.threads[0].id, target.threads[0].registers[0]), (9, 0xabcd));
        assert_eq!(target.process.signal.unwrap().name.to_string(), "SIGBUS");
    }
}

#[test]
fn a_process_that_a_debugger_stopped_has_not_crashed() {
    let input = input(&Draft::new(X86_64).note(1, 336, &[(12, 2, 19)], b"").bytes());
    let core = Core::open(&input).unwrap();
    let target = core.target();
    assert!(target.process.signal.is_none() && !target.threads[0].crashed);
}

#[test]
fn a_read_crosses_segments_and_ends_where_nothing_was_saved() {
    let draft = Draft::running().load(0x1004, 8, b"efgh").load(0x1000, 4, b"abcd");
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(&draft.bytes()).unwrap();
    for bytes in [draft.bytes(), packed.finish().unwrap()] {
        let input = input(&bytes);
        let core = Core::open(&input).unwrap();
        let memory = core.target().memory;
        assert_eq!(memory.bytes(0x1002, 64), b"cdefgh");
        assert!([0xfff, 0x1008, u64::MAX].iter().all(|at| memory.bytes(*at, 8).is_empty()));
        assert!(core.warnings().is_empty());
    }
}

#[test]
fn a_mapped_files_offset_counts_in_pages() {
    let words = [1, 0x1_0000, 0x4_0000, 0x5_0000, 3];
    let fields = Vec::from_iter((0..).step_by(8).zip(words).map(|(at, word)| (at, 8, word)));
    let draft = Draft::running().note(0x4649_4c45, 40, &fields, b"/lib/libm.so.6\0");
    let input = input(&draft.load(0x4_0000, 0x1_0000, b"").load(0x1000, 4, b"heap").bytes());
    let mappings = Core::open(&input).unwrap().target().mappings;
    let files = mappings.iter().map(|it| it.file.as_ref().map(|file| (&*file.path, file.offset)));
    assert_eq!(Vec::from_iter(files), [None, Some(("/lib/libm.so.6", 0x3_0000))]);
}

#[test]
fn a_core_that_is_cut_short_keeps_what_survives_or_says_what_is_lost() {
    let whole = Draft::running().load(0x1000, 8, b"abcdefgh").bytes();
    let cut = input(&whole[..whole.len() - 3]);
    let core = Core::open(&cut).unwrap();
    assert_eq!(core.target().memory.bytes(0x1000, 8), b"abcde");
    assert!(core.warnings()[0].message.starts_with("the core is cut short: 3"));
    for (length, cause) in [(180, "registers of its threads are lost"), (70, "program headers")] {
        let error = Core::open(&input(&whole[..length])).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn solaris_names_the_thread_with_the_signal_and_hands_over_unwritten_windows() {
    let draft = Draft::new(SPARC)
        .note(16, 1304, &[(4, 4, 1)], b"")
        .note(16, 1304, &[(4, 4, 2), (12, 2, 10), (544, 8, 0xabcd)], b"")
        .note(7, 256, &[(0, 4, 1), (8, 8, 0x9000 - 2047)], &[b'w'; 128]);
    let input = input(&draft.load(0x8ffe, 4, b"abcd").bytes());
    let core = Core::open(&input).unwrap();
    let target = core.target();
    assert_eq!(target.process.os.as_deref(), Some("solaris"));
    let threads = target.threads.iter().map(|it| (it.id, it.crashed, it.registers[0]));
    assert_eq!(Vec::from_iter(threads), [(1, false, 0), (2, true, 0xabcd)]);
    assert_eq!(target.memory.bytes(0x8ffe, 6), b"abwwww");
}

#[test]
fn the_environment_is_found_below_the_auxiliary_vector() {
    let draft = Draft::running().note(6, 32, &[(0, 8, 25), (8, 8, 0x9f00)], b"");
    // argc, argv, the variables' addresses, and the vector.
    let words = [1, 0x1_9f80, 0, 0x1_9f90, 0x1_9f94, 0, 25, 0x9f00];
    let fields = Vec::from_iter((0xe00..).step_by(8).zip(words).map(|(at, word)| (at, 8, word)));
    let stack = draft.record(0x1000, &fields);
    let input =
        input(&draft.load(0x9000, 0x1000, &stack).load(0x1_9f90, 9, b"A=1\0BC=2\0").bytes());
    assert_eq!(Core::open(&input).unwrap().environment(), b"A=1\0BC=2\0");
}
