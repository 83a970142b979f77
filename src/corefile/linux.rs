//! The notes of a Linux core (`linux/elfcore.h`, `fs/binfmt_elf.c`).

use std::sync::Arc;

use goblin::elf::header::{EM_MIPS, EM_X86_64};
use goblin::elf::note::{NT_FILE, NT_PRPSINFO, NT_PRSTATUS, NT_SIGINFO};

use super::notes::{Contents, MOST_THREADS, Note, text_at};
use super::store::Store;
use crate::elf::Machine;
use crate::target::{Auxv, MappedFile, Mapping, SignalInfo, StoppedThread};

const NT_FPREGSET: u32 = 2;
const NT_AUXV: u32 = 6;

/// Every note but `NT_FILE` is shorter.
const SHORT_NOTE: usize = 1024;
const CURRENT_SIGNAL_AT: usize = 12;
const SIGNAL_CODE_AT: usize = 8;
const MIPS_CODE_AT: usize = 4;
// `elf_prpsinfo` is measured from its end, since its first fields vary in size with the CPU.
const PID_BEFORE_END: usize = 112;
const NAME_BEFORE_END: usize = 96;
const NAME_BYTES: usize = 16;

pub fn read(store: &Store, notes: &[Note], machine: Machine) -> Contents {
    let mut contents = Contents::default();
    let mut info = None;
    for note in notes.iter().filter(|note| note.owner == b"CORE") {
        let content = || note.content(store, SHORT_NOTE);
        match note.kind {
            // Every thread carries the signal; the one that took it comes first.
            NT_PRSTATUS if contents.threads.len() < MOST_THREADS => {
                status(&content(), machine).into_iter().for_each(|it| contents.add_thread(it));
            }
            // It follows its thread's status.
            NT_FPREGSET
                if let Some(thread) = contents.threads.last_mut()
                    && thread.float_registers.is_empty() =>
            {
                thread.float_registers = content();
            }
            NT_PRPSINFO => {
                let bytes = content();
                let pid_at = bytes.len().checked_sub(PID_BEFORE_END);
                let pid = |index: usize| Some(machine.int_at(&bytes, pid_at? + 4 * index)? as u32);
                (contents.pid, contents.parent_pid) = (pid(0), pid(1));
                contents.name =
                    text_at(&bytes, bytes.len().saturating_sub(NAME_BEFORE_END), NAME_BYTES);
            }
            NT_SIGINFO if info.is_none() => info = signal_info(&content(), machine),
            NT_AUXV => contents.auxv = Auxv::parse(&content(), machine),
            NT_FILE if contents.files.is_empty() => {
                contents.files =
                    files(&note.content(store, usize::MAX), machine).unwrap_or_default();
            }
            _ => {}
        }
    }
    contents.signal =
        contents.signal.map(|bare| info.filter(|info| info.number == bare.number).unwrap_or(bare));
    contents
}

/// `elf_prstatus`: the thread, and its current signal.
fn status(bytes: &[u8], machine: Machine) -> Option<(StoppedThread, SignalInfo)> {
    let (id_at, registers_at) = if machine.word_bytes == 8 { (32, 112) } else { (24, 72) };
    // x32 has 32-bit structures around 64-bit registers.
    let wide =
        if machine.number == EM_X86_64 { Machine { word_bytes: 8, ..machine } } else { machine };
    let thread = StoppedThread {
        id: machine.number_at(bytes, id_at, 4)?,
        blocked_signals: machine.word_at(bytes, id_at - machine.word_bytes),
        registers: wide.words(bytes.get(registers_at..).unwrap_or_default()).collect(),
        ..StoppedThread::default()
    };
    let number = machine.number_at(bytes, CURRENT_SIGNAL_AT, 2)? as i32;
    Some((thread, SignalInfo { number, ..SignalInfo::default() }))
}

fn signal_info(bytes: &[u8], machine: Machine) -> Option<SignalInfo> {
    let detail_at = 12usize.next_multiple_of(machine.word_bytes);
    Some(SignalInfo {
        number: machine.int_at(bytes, 0)?,
        code: machine
            .int_at(bytes, if machine.number == EM_MIPS { MIPS_CODE_AT } else { SIGNAL_CODE_AT }),
        address: machine.word_at(bytes, detail_at),
        sender_pid: machine.int_at(bytes, detail_at).map(|pid| pid as u32),
    })
}

/// A count and a page size; a start, an end and an offset in pages for each file; then the names.
fn files(bytes: &[u8], machine: Machine) -> Option<Vec<Mapping>> {
    let mut words = machine.words(bytes);
    let (count, page_bytes) = (usize::try_from(words.next()?).ok()?, words.next()?);
    let names_at = count.checked_mul(3)?.checked_add(2)?.checked_mul(machine.word_bytes)?;
    let mut previous: (&[u8], Arc<str>) = Default::default();
    let files = bytes.get(names_at..)?.split(|byte| *byte == 0).take(count).map_while(|name| {
        if name != previous.0 {
            previous = (name, String::from_utf8_lossy(name).into());
        }
        let (start, end, page) = (words.next()?, words.next()?, words.next()?);
        let (path, offset) = (Arc::clone(&previous.1), page.checked_mul(page_bytes)?);
        let file = MappedFile { path, offset, stored_at: None };
        Some(Mapping { start, end, access: None, file: Some(file) })
    });
    Some(files.filter(|mapping| mapping.start < mapping.end).collect())
}
