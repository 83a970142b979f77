//! Reads the `Dynamic libraries` of a crash report, which on Linux is `/proc/self/maps`.

use std::sync::Arc;

use crate::evidence::{
    Address, ClassRole as Is, Fact, FactName, Module, Named, Process, SignalName,
};
use crate::text::readers::format::Row;
use crate::text::readers::found::Found;
use crate::words::file_name;

/// `2b8e9d22c000-2b8e9d241000 r--s 003a1000 00:2d 90417722 /home/app.jar`.
pub struct Mapping<'t> {
    start: Address,
    end: Address,
    offset: u64,
    is_code: bool,
    path: &'t str,
}

impl<'t> Mapping<'t> {
    pub fn parse(text: &'t str) -> Option<Self> {
        let mut columns = text.splitn(6, ' ');
        let (start, end) = columns.next()?.split_once('-')?;
        let (start, end) = (Address::parse(start)?, Address::parse(end)?);
        let access = columns.next().filter(|access| access.len() == 4)?;
        let offset = Address::parse(columns.next()?)?.0;
        Some(Mapping {
            start,
            end,
            offset,
            is_code: access.contains('x'),
            path: columns.nth(2).unwrap_or_default(),
        })
    }

    /// Adds the module or the mapped file that this is to the process.
    pub fn describe(
        mut self,
        row: &Row,
        next: Option<&'t str>,
        process: &mut Process,
        found: &mut Found,
    ) {
        if self.path.is_empty() {
            // Wrapping leaves the path on a line of its own.
            self.path = next.filter(|next| next.starts_with('/')).unwrap_or_default();
        }
        if !self.path.starts_with('/') {
            return;
        }
        let bus_error = process.signal.as_ref().filter(|signal| {
            signal.name == SignalName::Bus && signal.code.as_deref() != Some("BUS_ADRALN")
        });
        if let Some(address) = bus_error
            .and_then(|signal| signal.address)
            .filter(|address| (self.start..self.end).contains(address))
        {
            let offset = Address(self.offset.saturating_add(address.0 - self.start.0));
            let fact = Fact::new(FactName::FaultAddress)
                .with("kind", "mapped-file")
                .with("address", address);
            process
                .facts
                .push(fact.with("file", self.path).with("offset", offset).citing(row.citation()));
        }
        let path = self.path.trim_end_matches(" (deleted)");
        let is_module = self.is_code || file_name(path).contains(".so");
        let name = found.name(path);
        let mut is_telling =
            |path: &Arc<str>| Is::TellingModule.is_in(found.classes.of(Named::Module, path));
        let Some(path) = name.filter(|path| is_module || is_telling(path)) else { return };
        match process.modules.last_mut().filter(|module| module.path == path) {
            Some(module) => module.end = Some(self.end),
            None => {
                let base = self.start.0.checked_sub(self.offset).map(Address);
                process.modules.push(Module {
                    path,
                    base,
                    end: Some(self.end),
                    ..Module::default()
                });
            }
        }
    }
}

/// Frames name only a module's file, and an offset in it.
pub fn place_frames(process: &mut Process) {
    for frame in process.threads.iter_mut().flat_map(|thread| &mut thread.frames) {
        let name = frame.module.as_deref();
        let Some(module) =
            process.modules.iter().find(|module| Some(file_name(&module.path)) == name)
        else {
            continue;
        };
        let pc =
            module.base.zip(frame.offset).and_then(|(base, offset)| base.0.checked_add(offset.0));
        frame.pc = frame.pc.or(pc.map(Address));
        frame.module = Some(module.path.clone());
    }
}
