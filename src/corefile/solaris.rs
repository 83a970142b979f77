//! The notes of a Solaris or illumos core (core(5), `sys/procfs.h`). Offsets are for 64-bit SPARC.

use goblin::elf::header::EM_SPARCV9;

use super::notes::{Contents, MOST_THREADS, Note, text_at};
use super::store::Store;
use crate::elf::Machine;
use crate::target::{Auxv, SignalInfo, StoppedThread};
use crate::unwind::cpu::sparc64::BIAS;

const NT_AUXV: u32 = 6;
const NT_GWINDOWS: u32 = 7;
const NT_PSTATUS: u32 = 10;
const NT_PSINFO: u32 = 13;
const NT_UTSNAME: u32 = 15;
const NT_LWPSTATUS: u32 = 16;
const LONGEST_NOTE: usize = 4608;

// `psinfo_t`.
const PID_AT: usize = 8;
const PARENT_PID_AT: usize = 12;
const NAME_AT: usize = 136;
const NAME_AT_32: usize = 88;
const NAME_BYTES: usize = 16;
const ENVIRONMENT_AT: usize = 248;

// `lwpstatus_t`, with a `siginfo_t` from offset 16.
const LWP_AT: usize = 4;
const CURRENT_SIGNAL_AT: usize = 12;
const SIGNAL_NUMBER_AT: usize = 16;
const SIGNAL_CODE_AT: usize = 20;
const SIGNAL_DETAIL_AT: usize = 32;
/// pc and npc have the same places among them as on Linux.
const REGISTERS_AT: usize = 544;
const REGISTERS: usize = 38;

/// Each field of `utsname`; the node's name is the second.
const UTSNAME_FIELD_BYTES: usize = 257;

// `gwindows_t`: a count, stack pointers, and the windows that belong at them.
const WINDOW_POINTERS_AT: usize = 8;
const WINDOWS_AT: usize = 256;
const WINDOW_BYTES: usize = 128;
const MOST_WINDOWS_IN_CORE: usize = 1024;

/// The owner's name is `CORE`, as on Linux, but Linux writes none of these types.
pub fn wrote(notes: &[Note]) -> bool {
    notes.iter().any(|note| {
        note.owner == b"CORE" && [NT_PSTATUS, NT_PSINFO, NT_LWPSTATUS].contains(&note.kind)
    })
}

pub fn read(store: &Store, notes: &[Note], machine: Machine) -> Contents {
    let mut contents = Contents::default();
    let is_wide = machine.word_bytes == 8;
    for note in notes.iter().filter(|note| note.owner == b"CORE") {
        let content = || note.content(store, LONGEST_NOTE);
        match note.kind {
            NT_PSINFO => {
                let bytes = content();
                let pid = |at| machine.int_at(&bytes, at).map(|pid| pid as u32);
                (contents.pid, contents.parent_pid) = (pid(PID_AT), pid(PARENT_PID_AT));
                contents.name =
                    text_at(&bytes, if is_wide { NAME_AT } else { NAME_AT_32 }, NAME_BYTES);
                contents.environment_at =
                    machine.word_at(&bytes, ENVIRONMENT_AT).filter(|_| is_wide);
            }
            NT_UTSNAME => {
                contents.host = text_at(&content(), UTSNAME_FIELD_BYTES, UTSNAME_FIELD_BYTES)
            }
            NT_AUXV => contents.auxv = auxv(&content(), machine),
            NT_LWPSTATUS if contents.threads.len() < MOST_THREADS => {
                // Threads come in any order, and only the one that took the signal has it.
                status(&content(), machine).into_iter().for_each(|it| contents.add_thread(it));
            }
            NT_GWINDOWS if contents.patches.len() < MOST_WINDOWS_IN_CORE => {
                contents.patches.extend(windows(&content(), machine));
            }
            _ => {}
        }
    }
    contents
}

/// A key is an `int`, padded to a word.
fn auxv(bytes: &[u8], machine: Machine) -> Auxv {
    let entries = bytes.chunks_exact(2 * machine.word_bytes).map_while(|entry| {
        Some((machine.number_at(entry, 0, 4)?, machine.word_at(entry, machine.word_bytes)?))
    });
    Auxv(entries.take_while(|(key, _)| *key != 0).collect())
}

fn status(bytes: &[u8], machine: Machine) -> Option<(StoppedThread, SignalInfo)> {
    let registers = bytes.get(REGISTERS_AT..).filter(|_| machine.number == EM_SPARCV9);
    let thread = StoppedThread {
        id: machine.number_at(bytes, LWP_AT, 4)?,
        registers: machine.words(registers.unwrap_or_default()).take(REGISTERS).collect(),
        ..StoppedThread::default()
    };
    let number = machine.number_at(bytes, CURRENT_SIGNAL_AT, 2)? as i32;
    let has_info =
        machine.word_bytes == 8 && machine.int_at(bytes, SIGNAL_NUMBER_AT) == Some(number);
    let signal = SignalInfo {
        number,
        code: machine.int_at(bytes, SIGNAL_CODE_AT).filter(|_| has_info),
        address: machine.word_at(bytes, SIGNAL_DETAIL_AT),
        sender_pid: machine.int_at(bytes, SIGNAL_DETAIL_AT).map(|pid| pid as u32),
    };
    Some((thread, signal))
}

/// Register windows that could not be written to the stack.
fn windows(bytes: &[u8], machine: Machine) -> Vec<(u64, Vec<u8>)> {
    let count = machine.number_at(bytes, 0, 4).unwrap_or_default() as usize;
    let pointers = machine.words(bytes.get(WINDOW_POINTERS_AT..WINDOWS_AT).unwrap_or_default());
    let windows = bytes.get(WINDOWS_AT..).unwrap_or_default().chunks_exact(WINDOW_BYTES);
    // An odd pointer carries the stack bias.
    let address =
        |pointer: u64| if pointer % 2 == 1 { pointer.wrapping_add(BIAS) } else { pointer };
    pointers.map(address).zip(windows.map(Vec::from)).take(count).collect()
}
