//! Finds the modules of a process among its mapped files.

use super::module::{MOST_MODULES, Module, Start, VDSO, Witness, start_of};
use crate::target::{Mapping, Target, auxv};

/// The largest page size.
const SMALL_SEGMENT_BYTES: u64 = 64 << 10;

pub fn list(target: &Target) -> Vec<Module> {
    let files: Vec<&Mapping> =
        target.mappings.iter().filter(|mapping| mapping.file.is_some()).collect();
    let path = |mapping: &Mapping| mapping.file.as_ref().map(|file| file.path.clone());
    let mut modules = Vec::new();
    for mut run in files.chunk_by(|a, b| path(a) == path(b)) {
        while modules.len() < MOST_MODULES
            && let Some((module, rest)) = first_module(target, run)
        {
            modules.extend(module);
            run = rest;
        }
    }
    let inside = target.auxv.get(auxv::PHDR).or(target.auxv.get(auxv::ENTRY));
    let is_program =
        |module: &&mut Module| inside.is_none_or(|at| (module.base..module.end).contains(&at));
    if let Some(program) = modules.iter_mut().find(is_program) {
        program.is_program = true;
    }
    modules
}

pub fn vdso(target: &Target) -> Option<Module> {
    let mapping = Mapping::find(&target.mappings, target.auxv.get(auxv::SYSINFO_EHDR)?)?;
    let layout =
        if let Start::Module(layout) = start_of(target, mapping) { Some(layout) } else { None };
    Some(Module {
        path: VDSO.into(),
        base: mapping.start,
        end: mapping.end,
        layout,
        ..Module::default()
    })
}

/// Takes one load of a file from the front of its mappings. It is a module if it holds code: data
/// files are mapped too, and so are libraries whose debug information is being read.
fn first_module<'a>(
    target: &Target,
    run: &'a [&'a Mapping],
) -> Option<(Option<Module>, &'a [&'a Mapping])> {
    let (first, others) = run.split_first()?;
    let file = first.file.as_ref()?;
    let offset = |mapping: &Mapping| mapping.file.as_ref().map_or(0, |file| file.offset);
    // A small file's segments may all begin in its first page, but then they follow closely.
    let starts_again = |pair: &[&Mapping]| {
        offset(pair[1]) == 0
            && (offset(pair[0]) != 0 || pair[0].end - pair[0].start > SMALL_SEGMENT_BYTES)
    };
    let count = 1 + run.windows(2).position(starts_again).unwrap_or(others.len());
    let (own, rest) = run.split_at(count);
    let may_run =
        |mapping: &&Mapping| mapping.access.map_or(own.len() > 1, |access| access.execute);
    let layout = match own.iter().any(may_run).then(|| start_of(target, first)) {
        Some(Start::Module(layout)) if file.offset == 0 => Some(layout),
        Some(Start::Unknown) => None,
        _ => return Some((None, rest)),
    };
    let base = first.start.saturating_sub(file.offset);
    let mapped_end = own.last()?.end;
    let module = Module {
        path: file.path.strip_suffix(" (deleted)").map_or_else(|| file.path.clone(), Into::into),
        base,
        end: layout
            .as_ref()
            .map_or(mapped_end, |layout| mapped_end.max(base.saturating_add(layout.span()))),
        layout,
        witness: Witness::MappedBytes(mapped_end.saturating_sub(base)),
        stored_at: file.stored_at.clone(),
        ..Module::default()
    };
    Some((Some(module), rest))
}
