//! Finds the compilation unit for an address, and parses no other.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::{HashMap, HashSet};
use gimli::{DebugInfoOffset, Section, SectionId};
use rayon::prelude::*;

use super::arguments::FrameState;
use super::lines::LineTable;
use super::resolver::Resolver;
use super::sections::{self, Dwarf, Reader};
use super::split::SplitFiles;
use crate::evidence::Argument;
use crate::symbols::debug_file;
use crate::symbols::elf::Elf;
use crate::symbols::place::Place;
use crate::symbols::search::Search;

const MOST_RANGES: usize = 4 << 20;
/// Units overlap only where the linker merged identical code.
const MOST_OVERLAPPING: usize = 8;

pub struct DebugInfo {
    elf: Arc<Elf>,
    dwarf: Arc<Dwarf>,
    /// The dwz file, if it was not found.
    missing_supplement: Option<PathBuf>,
    split: SplitFiles,
    /// From `.debug_aranges`.
    listed: Vec<UnitRange>,
    /// The units that it leaves out, as clang's are.
    unlisted: OnceLock<Vec<UnitRange>>,
    units: Mutex<HashMap<usize, Arc<OnceLock<Option<Unit>>>>>,
    /// For units that refer to others, as after link-time optimisation or dwz.
    whole_file: OnceLock<Option<Arc<Resolver>>>,
}

struct UnitRange {
    start: u64,
    end: u64,
    unit: usize,
}

struct Unit {
    lines: LineTable,
    resolver: Option<Arc<Resolver>>,
}

impl DebugInfo {
    pub fn prepare(elf: &Elf) {
        sections::NEEDED.par_iter().with_max_len(1).for_each(|id| {
            sections::needed(elf, *id);
        });
    }

    /// `program` is the binary's own path, beside which split DWARF may lie.
    pub fn new(elf: &Arc<Elf>, program: &Path, search: &Arc<Search>) -> Option<Self> {
        elf.data(".debug_info")?;
        let mut dwarf = sections::load(|id| sections::needed(elf, id));
        let supplement = debug_file::supplement(elf, search);
        if let Some(Ok(file)) = &supplement {
            dwarf.set_sup(sections::load(|id| sections::needed(file, id)));
        }
        Some(DebugInfo {
            elf: Arc::clone(elf),
            missing_supplement: supplement.and_then(Result::err),
            split: SplitFiles::new(program, Arc::clone(search)),
            listed: listed_ranges(&dwarf),
            dwarf: Arc::new(dwarf),
            unlisted: OnceLock::new(),
            units: Mutex::default(),
            whole_file: OnceLock::new(),
        })
    }

    /// Innermost first.
    pub fn places(&self, address: u64) -> Vec<Place> {
        let places = self.in_unit(address, |unit| {
            let resolver = unit.resolver.as_ref();
            let mut places = resolver
                .and_then(|resolver| resolver.places(address, &self.split))
                .unwrap_or_default();
            if let Some((file, line)) = unit.lines.find(address) {
                if places.is_empty() {
                    places.push(Place::default());
                }
                let innermost = places.first_mut()?;
                (innermost.file, innermost.line) = (Some(file), Some(line));
            }
            (!places.is_empty()).then_some(places)
        });
        places.unwrap_or_default()
    }

    pub fn arguments(&self, address: u64, frame: &FrameState) -> Option<Vec<Vec<Argument>>> {
        let section = |id: SectionId| sections::reader(&self.elf, Some(id.name()));
        let (old, new) = (section(SectionId::DebugLoc), section(SectionId::DebugLocLists));
        let locations = gimli::LocationLists::new(old.into(), new.into());
        self.in_unit(address, |unit| {
            unit.resolver.as_ref()?.arguments(address, &self.split, locations, frame)
        })
    }

    pub fn fault(&self) -> Option<String> {
        let missing = self.missing_supplement.clone().or_else(|| self.split.missing())?;
        Some(format!(
            "{} keeps part of its debug information in {}, which was not found; pass its folder with --debug-dir",
            self.elf.path.display(),
            missing.display()
        ))
    }

    fn in_unit<T>(&self, address: u64, answer: impl Fn(&Unit) -> Option<T>) -> Option<T> {
        let among = |ranges: &[UnitRange]| {
            let before = ranges.get(..ranges.partition_point(|range| range.start <= address))?;
            let nearest =
                before.iter().rev().take(MOST_OVERLAPPING).filter(|range| address < range.end);
            // The linker keeps the first unit's copy of a function that several have.
            let mut offsets: Vec<usize> = nearest.map(|range| range.unit).collect();
            offsets.sort_unstable();
            offsets.into_iter().find_map(|offset| {
                let mut units = self.units.lock().unwrap_or_else(PoisonError::into_inner);
                let unit = Arc::clone(units.entry(offset).or_default());
                drop(units);
                answer(unit.get_or_init(|| self.parse_unit(offset)).as_ref()?)
            })
        };
        among(&self.listed).or_else(|| {
            among(self.unlisted.get_or_init(|| unlisted_ranges(&self.dwarf, &self.listed)))
        })
    }

    /// addr2line reads the head of every unit that it is given, so where possible it gets just one.
    fn parse_unit(&self, offset: usize) -> Option<Unit> {
        let header = self.dwarf.unit_header(DebugInfoOffset(offset)).ok()?;
        let end = offset.checked_add(header.length_including_self())?;
        let unit = self.dwarf.unit(header).ok()?;
        let all = self.dwarf.debug_info.reader();
        let resolver = if refers_to_other_units(&unit) {
            self.whole_file.get_or_init(|| self.resolver(*all, self.dwarf.sup.clone())).clone()
        } else {
            let own = Reader::new(all.slice().get(offset..end)?, self.elf.layout.machine.gimli());
            // Strings may still be in the supplement.
            let strings = self.dwarf.sup().map(|sup| {
                let mut strings = sections::load(|_| sections::reader(&self.elf, None));
                strings.debug_str = sup.debug_str;
                Arc::new(strings)
            });
            self.resolver(own, strings)
        };
        Some(Unit { lines: LineTable::parse(unit.unit_ref(&self.dwarf)), resolver })
    }

    fn resolver(&self, units: Reader, supplement: Option<Arc<Dwarf>>) -> Option<Arc<Resolver>> {
        let mut dwarf = sections::load(|id| match id {
            SectionId::DebugInfo => units,
            SectionId::DebugAranges => sections::reader(&self.elf, None),
            id => sections::needed(&self.elf, id),
        });
        dwarf.sup = supplement;
        Resolver::new(dwarf).map(Arc::new)
    }
}

fn refers_to_other_units(unit: &gimli::Unit<Reader>) -> bool {
    let abbreviations = (1..).map_while(|code| unit.abbreviations.get(code));
    abbreviations.flat_map(|abbreviation| abbreviation.attributes()).any(|attribute| {
        use gimli::constants::*;
        [DW_FORM_ref_addr, DW_FORM_GNU_ref_alt, DW_FORM_ref_sup4, DW_FORM_ref_sup8]
            .contains(&attribute.form())
    })
}

fn listed_ranges(dwarf: &Dwarf) -> Vec<UnitRange> {
    let sets = dwarf.debug_aranges.headers().map_while(Result::ok);
    in_order(sets.flat_map(|set| {
        let unit = set.debug_info_offset().0;
        set.entries().map_while(Result::ok).map(move |entry| (entry.range(), unit))
    }))
}

fn unlisted_ranges(dwarf: &Dwarf, listed: &[UnitRange]) -> Vec<UnitRange> {
    let listed: HashSet<usize> = listed.iter().map(|range| range.unit).collect();
    let ranges = dwarf.units().map_while(Result::ok).filter_map(|header| {
        let offset = header.debug_info_offset().filter(|offset| !listed.contains(&offset.0))?.0;
        let ranges = dwarf.unit_ranges(&dwarf.unit(header).ok()?).ok()?;
        Some(ranges.map_while(Result::ok).map(move |range| (range, offset)))
    });
    in_order(ranges.flatten())
}

/// The linker leaves the ranges of code that it discarded at address 0.
fn in_order(ranges: impl Iterator<Item = (gimli::Range, usize)>) -> Vec<UnitRange> {
    let kept =
        ranges.take(MOST_RANGES).filter(|(range, _)| range.begin != 0 && range.begin < range.end);
    let mut ranges: Vec<UnitRange> =
        kept.map(|(range, unit)| UnitRange { start: range.begin, end: range.end, unit }).collect();
    ranges.sort_unstable_by_key(|range| (range.start, std::cmp::Reverse(range.unit)));
    ranges
}
