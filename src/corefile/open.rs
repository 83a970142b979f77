//! Opens a core, and presents it as a stopped process.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use bytesize::ByteSize;

use super::memory::CoreMemory;
use super::notes::{self, Contents, MOST_NOTES, MOST_THREADS, Note};
use super::segments::Segments;
use super::store::Store;
use super::{environment, linux, plan, solaris};
use crate::evidence::{Origin, Process, SignalName, Warning, WarningCode};
use crate::input::Input;
use crate::target::Target;

pub struct Core<'a> {
    input: &'a Input,
    memory: CoreMemory<'a>,
    system: &'static str,
    contents: Contents,
}

impl<'a> Core<'a> {
    pub fn open(input: &'a Input) -> Result<Self> {
        let store = Store::new(input);
        let segments = Segments::read(&store)?;
        if segments.has_notes_last() {
            store.expect(|| plan::by_size(&segments));
        }
        let notes = notes::list(&store, &segments.notes, segments.machine);
        ensure!(notes.len() < MOST_NOTES, "it has {MOST_NOTES} notes or more");
        let (system, mut contents) = if solaris::wrote(&notes) {
            ("solaris", solaris::read(&store, &notes, segments.machine))
        } else {
            ("linux", linux::read(&store, &notes, segments.machine))
        };
        if contents.threads.is_empty() {
            bail!(why_no_threads(&notes, &store, &segments));
        }
        store.expect(|| {
            let mut ranges = plan::stacks(&segments, &contents.threads);
            if !segments.has_notes_last() {
                ranges.extend(plan::by_size(&segments));
                ranges.extend(plan::pointed_at(&segments, &contents.threads));
            }
            ranges
        });
        let memory = CoreMemory { store, segments, patches: std::mem::take(&mut contents.patches) };
        Ok(Core { input, memory, system, contents })
    }

    pub fn target(&self) -> Target<'_> {
        let (contents, machine) = (&self.contents, self.memory.segments.machine);
        let mut process = Process {
            source: self.input.name.clone(),
            origin: Origin::Core,
            pid: contents.pid,
            parent_pid: contents.parent_pid,
            host: contents.host.as_deref().map(Into::into),
            arch: Some(machine.name()),
            os: Some(self.system.into()),
            program: contents.name.clone(),
            ..Process::default()
        };
        // A debugger stops a process to take its core. That is no failure.
        let signal = contents.signal.map(|signal| signal.describe(&process));
        process.signal = signal.filter(|signal| signal.name != SignalName::Stop);
        let mut threads = contents.threads.clone();
        threads.iter_mut().for_each(|thread| thread.crashed &= process.signal.is_some());
        Target {
            written: self
                .input
                .path
                .as_ref()
                .and_then(|path| path.metadata().ok()?.modified().ok()),
            process,
            machine,
            memory: &self.memory,
            threads,
            mappings: self.memory.mappings(contents.files.clone()),
            auxv: contents.auxv.clone(),
            folder: self.input.path.as_deref().and_then(Path::parent).map(Path::to_owned),
        }
    }

    /// `NAME=value` entries, each ended by a zero byte, as in `/proc/PID/environ`.
    pub fn environment(&self) -> Vec<u8> {
        let Contents { auxv, environment_at, .. } = &self.contents;
        environment::read(&self.memory, self.memory.segments.machine, auxv, *environment_at)
    }

    /// What was missing from the core. Ask after reading it.
    pub fn warnings(&self) -> Vec<Warning> {
        let shortfall = shortfall(&self.memory.store, &self.memory.segments);
        let crowded = (self.contents.threads.len() == MOST_THREADS).then(|| {
            (WarningCode::Limit, format!("only the first {MOST_THREADS} threads were read"))
        });
        let all = shortfall.into_iter().chain(crowded);
        all.map(|(code, message)| Warning::new(code, &self.input.name, message)).collect()
    }
}

fn why_no_threads(notes: &[Note], store: &Store, segments: &Segments) -> String {
    if let Some(note) = notes.iter().find(|note| note.owner.windows(3).any(|part| part == b"BSD")) {
        let system = note.owner.escape_ascii();
        return format!("its notes are by {system}; only Linux and Solaris cores can be read");
    }
    match shortfall(store, segments) {
        Some((_, shortfall)) => format!("the registers of its threads are lost: {shortfall}"),
        None => "its notes describe no thread".into(),
    }
}

/// A warning's code and text.
fn shortfall(store: &Store, segments: &Segments) -> Option<(WarningCode, String)> {
    let (length, full) = (store.length_within(segments.full_length), segments.full_length);
    if store.streamed().is_some_and(|streamed| streamed.met_limit) {
        let message = "part of the core was not read, as inflating it would take too long; decompress it first";
        return Some((WarningCode::Limit, message.into()));
    }
    let message = format!(
        "the core is cut short: {} of its {} are missing. Raise `ulimit -c`, and check the quota where cores are written",
        ByteSize(full - length),
        ByteSize(full)
    );
    (length < full).then_some((WarningCode::CoreTruncated, message))
}
