//! Finds the compilation unit for an address, and inflates and parses no more than that needs.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use gimli::SectionId;
use rayon::prelude::*;

use super::entry::{Entry, Units};
use super::lines::LineTable;
use super::ranges::UnitRanges;
use super::resolver::Resolver;
use super::scopes;
use super::sections::{self, DebugBytes, Dwarf};
use super::split::SplitFiles;
use super::starts::{self, LENGTH_BYTES, Starts};
use crate::elf::{Elf, Inflater};
use crate::symbols::debug_file;
use crate::symbols::place::Place;
use crate::symbols::search::SearchPaths;

const UNITS: &str = ".debug_info";
/// A global of another unit is looked for only in a file with no more entries' bytes than this.
const MOST_BYTES_SEARCHED: u64 = 64 << 20;

pub struct DebugInfo {
    elf: Arc<Elf>,
    /// For a compressed `.debug_info`, which is by far the largest section.
    inflater: Option<Mutex<Inflater>>,
    starts: Option<Starts>,
    /// The dwz file, or its name if it was not found.
    supplement: Option<Result<Elf, PathBuf>>,
    split: SplitFiles,
    listed: UnitRanges,
    unlisted: OnceLock<UnitRanges>,
    units: Mutex<HashMap<usize, Arc<OnceLock<Option<Unit>>>>>,
    /// For units that refer to others, as after link-time optimisation or dwz.
    whole_file: OnceLock<Option<Arc<Resolver>>>,
    is_prepared: AtomicBool,
    is_damaged: AtomicBool,
}

struct Unit {
    lines: LineTable,
    resolver: Option<Arc<Resolver>>,
}

impl DebugInfo {
    /// `program` is the binary's own path, beside which split DWARF may lie.
    pub fn new(elf: &Arc<Elf>, program: &Path, search: &Arc<SearchPaths>) -> Option<Self> {
        let inflater = elf.inflater(elf.section(UNITS)?).flatten();
        let supplement = debug_file::supplement(elf, search);
        Some(DebugInfo {
            inflater: inflater.map(Mutex::new),
            // After dwz nearly every unit refers to others.
            starts: Starts::of(elf).filter(|_| supplement.is_none()),
            elf: Arc::clone(elf),
            supplement,
            split: SplitFiles::new(program, Arc::clone(search)),
            listed: UnitRanges::listed(sections::reader(elf, Some(".debug_aranges")).into()),
            unlisted: OnceLock::new(),
            units: Mutex::default(),
            whole_file: OnceLock::new(),
            is_prepared: AtomicBool::new(false),
            is_damaged: AtomicBool::new(false),
        })
    }

    /// Inflates side by side the sections that `addresses` will need.
    pub fn prepare(&self, addresses: impl Iterator<Item = u64>) {
        let Some(inflater) =
            self.inflater.as_ref().filter(|_| !self.is_prepared.load(Ordering::Relaxed))
        else {
            return;
        };
        let Some(last) = addresses.flat_map(|address| self.listed.at(address)).max() else {
            return;
        };
        let inflater = || inflater.lock().unwrap_or_else(PoisonError::into_inner);
        let share = last as f64 / inflater().size() as f64;
        let is_whole = |id: &&_| self.starts.is_none() || !starts::SECTIONS.contains(id);
        let whole = sections::NEEDED.par_iter().with_max_len(1).filter(is_whole);
        rayon::scope(|scope| {
            scope.spawn(|_| _ = inflater().prefix(last));
            scope.spawn(|_| self.starts.iter().for_each(|starts| starts.prepare(share)));
            whole.for_each(|id| _ = self.elf.data(id.name()));
        });
        self.is_prepared.store(true, Ordering::Relaxed);
    }

    /// Innermost first.
    pub fn places(&self, address: u64) -> Vec<Place> {
        let places = self.in_unit(address, |unit| {
            let functions =
                unit.resolver.as_ref().and_then(|resolver| resolver.places(address, &self.split));
            let mut places = functions.unwrap_or_default();
            if let Some((file, line)) = unit.lines.find(address) {
                places.resize_with(places.len().max(1), Place::default);
                (places[0].file, places[0].line) = (Some(file), Some(line));
            }
            (!places.is_empty()).then_some(places)
        });
        places.unwrap_or_default()
    }

    /// Innermost first.
    pub fn functions(&self, address: u64) -> Option<Vec<Entry>> {
        self.in_unit(address, |unit| {
            unit.resolver.as_ref()?.functions(address, &self.split, self.locations())
        })
    }

    /// The last variable that starts in `range`, with its address. `user` is a function that uses it.
    pub fn global(&self, range: RangeInclusive<u64>, user: &Entry) -> Option<(u64, Entry)> {
        let last = |entry: &Entry| {
            entry.globals().filter(|(start, _)| range.contains(start)).max_by_key(|it| it.0)
        };
        last(user).or_else(|| {
            self.elf.section(UNITS).filter(|it| it.header.sh_size <= MOST_BYTES_SEARCHED)?;
            let units = Units::new(&self.dwarf(self.all_units(), true), self.locations());
            units.roots().find_map(|root| last(&root))
        })
    }

    fn locations(&self) -> gimli::LocationLists<DebugBytes> {
        let section = |id: SectionId| sections::reader(&self.elf, Some(id.name()));
        let (old, new) = (section(SectionId::DebugLoc), section(SectionId::DebugLocLists));
        gimli::LocationLists::new(old.into(), new.into())
    }

    pub fn fault(&self) -> Option<String> {
        let path = self.elf.path.display();
        let missing = self.supplement.as_ref().and_then(|found| found.as_ref().err().cloned());
        match missing.or_else(|| self.split.missing()) {
            Some(missing) => Some(format!(
                "{path} keeps part of its debug information in {}, which was not found; pass its \
                 folder with --debug-dir",
                missing.display()
            )),
            None => self
                .is_damaged
                .load(Ordering::Relaxed)
                .then(|| format!("the debug information in {path} is damaged")),
        }
    }

    fn in_unit<T>(&self, address: u64, answer: impl Fn(&Unit) -> Option<T>) -> Option<T> {
        let among = |ranges: &UnitRanges| {
            ranges.at(address).into_iter().find_map(|offset| {
                let mut units = self.units.lock().unwrap_or_else(PoisonError::into_inner);
                let unit = Arc::clone(units.entry(offset).or_default());
                drop(units);
                let unit = unit.get_or_init(|| self.parse_unit(offset)).as_ref();
                self.is_damaged
                    .fetch_or(unit.is_none_or(|unit| unit.resolver.is_none()), Ordering::Relaxed);
                answer(unit?)
            })
        };
        let unlisted = || self.listed.others(&self.dwarf(self.all_units(), false));
        among(&self.listed).or_else(|| among(self.unlisted.get_or_init(unlisted)))
    }

    /// addr2line reads the head of every unit that it is given, so where possible it gets just one.
    fn parse_unit(&self, offset: usize) -> Option<Unit> {
        let bytes = self.unit_bytes(offset)?;
        let alone = self.starts.as_ref().and_then(|starts| starts.dwarf(&self.elf, bytes));
        let alone = alone.unwrap_or_else(|| self.dwarf(bytes, false));
        let unit = alone.unit(alone.units().next().ok()??).ok()?;
        let lines = LineTable::parse(unit.unit_ref(&alone));
        let resolver = if !scopes::is_shallow(&unit) {
            None
        } else if refers_to_other_units(&unit) {
            let whole = || Resolver::new(self.dwarf(self.all_units(), true)).map(Arc::new);
            self.whole_file.get_or_init(whole).clone()
        } else {
            Resolver::new(alone).map(Arc::new)
        };
        Some(Unit { lines, resolver })
    }

    fn unit_bytes(&self, offset: usize) -> Option<&'static [u8]> {
        let end = |bytes: &[u8]| starts::end_of(bytes, offset, self.elf.layout.machine.gimli());
        let Some(inflater) = &self.inflater else {
            return self.all_units().get(offset..end(self.all_units())?);
        };
        let mut inflater = inflater.lock().unwrap_or_else(PoisonError::into_inner);
        let end = end(inflater.prefix(offset.checked_add(LENGTH_BYTES)?)?)?;
        Some(inflater.prefix(end)?.get(offset..end)?.to_vec().leak())
    }

    fn all_units(&self) -> &'static [u8] {
        self.elf.data(UNITS).unwrap_or_default()
    }

    /// Without `shared_units`, the supplement gives only its strings.
    fn dwarf(&self, units: &'static [u8], shared_units: bool) -> Dwarf {
        let mut dwarf = sections::with_units(&self.elf, units, &[]);
        if let Some(Ok(file)) = &self.supplement {
            let units = shared_units.then(|| file.data(UNITS)).flatten();
            dwarf.set_sup(sections::with_units(file, units.unwrap_or_default(), &[]));
        }
        dwarf
    }
}

fn refers_to_other_units(unit: &gimli::Unit<DebugBytes>) -> bool {
    let abbreviations = (1..).map_while(|code| unit.abbreviations.get(code));
    abbreviations.flat_map(|abbreviation| abbreviation.attributes()).any(|attribute| {
        use gimli::constants::*;
        [DW_FORM_ref_addr, DW_FORM_GNU_ref_alt, DW_FORM_ref_sup4, DW_FORM_ref_sup8]
            .contains(&attribute.form())
    })
}
