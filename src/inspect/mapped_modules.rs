//! Finds the modules of a process among its mapped files.

use super::module::{MOST_MODULES, Module, Start, VDSO, Witness, start_of};
use crate::elf::Layout;
use crate::target::{Mapping, Target, auxv};

/// Linkers leave at most a few huge pages between segments.
const LARGEST_GAP: u64 = 64 << 20;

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
    let start = match file.offset {
        0 => start_of(target, first),
        _ if first.access.is_some_and(|access| access.execute) => Start::Unknown,
        _ => Start::Other,
    };
    let (layout, count) = match start {
        Start::Module(layout) if is_loaded(&layout, first.start, target) => {
            let end = first.start.saturating_add(layout.span());
            (Some(layout), others.partition_point(|mapping| mapping.start < end))
        }
        Start::Unknown => {
            let is_close =
                |pair: &&[&Mapping]| pair[1].start.saturating_sub(pair[0].end) < LARGEST_GAP;
            (None, run.windows(2).take_while(is_close).count())
        }
        _ => return Some((None, others)),
    };
    let (own, rest) = run.split_at(1 + count);
    let may_run = |mapping: &&Mapping| mapping.access.map_or(count > 0, |access| access.execute);
    if layout.is_none() && !own.iter().any(may_run) {
        return Some((None, rest));
    }
    let (base, mapped_end) = (first.start.saturating_sub(file.offset), own.last()?.end);
    let module = Module {
        path: file.path.strip_suffix(" (deleted)").map_or_else(|| file.path.clone(), Into::into),
        base,
        end: mapped_end.max(base.saturating_add(layout.as_ref().map_or(0, Layout::span))),
        layout,
        witness: Witness::MappedBytes(mapped_end.saturating_sub(base)),
        stored_at: file.stored_at.clone(),
        ..Module::default()
    };
    Some((Some(module), rest))
}

/// Whether the file's code is where a loader would have put it. It may since have moved to huge pages.
fn is_loaded(layout: &Layout, base: u64, target: &Target) -> bool {
    layout.loads().filter(|load| load.is_executable()).any(|code| {
        let address = base.wrapping_add(code.p_vaddr.wrapping_sub(layout.first_address()));
        Mapping::find(&target.mappings, address).is_some_and(|mapping| {
            let offset =
                mapping.file.as_ref().map(|file| file.offset.wrapping_add(address - mapping.start));
            mapping.access.is_none_or(|access| access.execute)
                && offset.is_none_or(|offset| offset == code.p_offset)
        })
    })
}
