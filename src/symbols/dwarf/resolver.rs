//! Asks addr2line for the functions at an address, and gives them their source names.

use std::sync::{Arc, Mutex, PoisonError};

use addr2line::Context;
use foldhash::HashMap;
use gimli::{DwLang, LocationLists, constants};

use super::entry::{Entry, Units};
use super::scopes::Enclosures;
use super::sections::{DebugBytes, Dwarf, UnitRef};
use super::split::SplitFiles;
use crate::names::demangle;
use crate::symbols::place::Place;

/// Expression templates reach a few dozen.
const MOST_INLINED: usize = 128;
const LONGEST_NAME: usize = 16 << 10;

/// addr2line fills its caches without locks, so threads take turns.
pub struct Resolver(Mutex<State>);

struct State {
    context: Context<DebugBytes>,
    /// By the address of the parsed unit, which the context owns and never moves.
    scopes: HashMap<usize, Enclosures>,
    /// Likewise, by the address of the file's sections.
    files: HashMap<usize, Arc<Units>>,
}

impl Resolver {
    pub fn new(dwarf: Dwarf) -> Option<Resolver> {
        let context = Context::from_dwarf(dwarf).ok()?;
        let (scopes, files) = Default::default();
        Some(Resolver(Mutex::new(State { context, scopes, files })))
    }

    pub fn places(&self, address: u64, split: &SplitFiles) -> Option<Vec<Place>> {
        let State { context, scopes, .. } =
            &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (unit, frames) = frames(context, address, split)?;
        let places = frames.into_iter().map(|frame| Place {
            function: function_name(&frame, unit, scopes).map(|name| bounded(&name)),
            file: frame.location.as_ref().and_then(|location| location.file).map(bounded),
            line: frame.location.and_then(|location| location.line),
        });
        Some(places.collect())
    }

    /// The entries of [`Resolver::places`]. `locations` are the file's location lists.
    pub fn functions(
        &self,
        address: u64,
        split: &SplitFiles,
        locations: LocationLists<DebugBytes>,
    ) -> Option<Vec<Entry>> {
        let State { context, files, .. } =
            &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (unit, frames) = frames(context, address, split)?;
        let is_split = unit.dwarf.file_type == gimli::DwarfFileType::Dwo;
        let locations = if is_split { unit.dwarf.locations } else { locations };
        let file = files.entry(std::ptr::from_ref(unit.dwarf).addr());
        let root = file.or_insert_with(|| Units::new(unit.dwarf, locations)).root_of(unit.unit)?;
        frames.iter().map(|frame| root.beside(frame.dw_die_offset?)).collect()
    }
}

fn frames<'a>(
    context: &'a Context<DebugBytes>,
    address: u64,
    split: &SplitFiles,
) -> Option<(UnitRef<'a>, Vec<addr2line::Frame<'a, DebugBytes>>)> {
    let mut found = split.complete(context.find_frames(address)).ok()?;
    let mut frames: Vec<_> = std::iter::from_fn(|| found.next().ok()?).collect();
    frames.drain(MOST_INLINED.min(frames.len().saturating_sub(1))..frames.len().saturating_sub(1));
    Some((split.complete(context.find_dwarf_and_unit(address))?, frames))
}

fn function_name(
    frame: &addr2line::Frame<DebugBytes>,
    unit: UnitRef,
    scopes: &mut HashMap<usize, Enclosures>,
) -> Option<String> {
    let function = frame.function.as_ref()?;
    let recorded = function.name.to_string_lossy();
    if recorded.starts_with("_Z") || recorded.starts_with("_R") || recorded.contains("_MOD_") {
        let name = demangle(&recorded);
        if name != recorded {
            return Some(name);
        }
    }
    if !has_scopes(function.language) {
        // glibc calls its own functions through aliases with this prefix.
        return Some(recorded.strip_prefix("__GI_").unwrap_or(&recorded).into());
    }
    let scopes = scopes
        .entry(std::ptr::from_ref(unit.unit).addr())
        .or_insert_with(|| Enclosures::parse(unit));
    scopes.qualified_name(unit, frame.dw_die_offset?).or_else(|| Some(demangle(&recorded)))
}

fn has_scopes(language: Option<DwLang>) -> bool {
    use constants::*;
    let flat = [
        DW_LANG_C,
        DW_LANG_C89,
        DW_LANG_C99,
        DW_LANG_C11,
        DW_LANG_C17,
        DW_LANG_Mips_Assembler,
        DW_LANG_Go,
    ];
    language.is_none_or(|language| !flat.contains(&language))
}

fn bounded(text: &str) -> Arc<str> {
    text[..text.floor_char_boundary(LONGEST_NAME)].into()
}
