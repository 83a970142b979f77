//! Which compilation unit covers an address.

use foldhash::HashSet;
use gimli::DebugAranges;

use super::sections::{DebugBytes, Dwarf};

const MOST_RANGES: usize = 4 << 20;
/// Units overlap only where the linker merged identical code.
const MOST_OVERLAPPING: usize = 8;

/// In order of address, each with its unit's offset.
pub struct UnitRanges(Vec<(gimli::Range, usize)>);

impl UnitRanges {
    pub fn listed(table: DebugAranges<DebugBytes>) -> Self {
        UnitRanges::new(table.headers().map_while(Result::ok).flat_map(|set| {
            let unit = set.debug_info_offset().0;
            set.entries().map_while(Result::ok).map(move |entry| (entry.range(), unit))
        }))
    }

    /// The units that `self` leaves out. Clang lists none.
    pub fn others(&self, dwarf: &Dwarf) -> Self {
        let listed: HashSet<usize> = self.0.iter().map(|(_, unit)| *unit).collect();
        let ranges = dwarf.units().map_while(Result::ok).filter_map(|header| {
            let offset = header.debug_info_offset().filter(|offset| !listed.contains(&offset.0))?.0;
            let ranges = dwarf.unit_ranges(&dwarf.unit(header).ok()?).ok()?;
            Some(ranges.map_while(Result::ok).map(move |range| (range, offset)))
        });
        UnitRanges::new(ranges.flatten())
    }

    /// In the file's order, as the linker keeps the first unit's copy of a function that several have.
    pub fn at(&self, address: u64) -> Vec<usize> {
        let before = &self.0[..self.0.partition_point(|(range, _)| range.begin <= address)];
        let nearest = before.iter().rev().take(MOST_OVERLAPPING);
        let mut units: Vec<usize> =
            nearest.filter(|(range, _)| address < range.end).map(|(_, unit)| *unit).collect();
        units.sort_unstable();
        units
    }

    /// The linker leaves the ranges of code that it discarded at address 0.
    fn new(ranges: impl Iterator<Item = (gimli::Range, usize)>) -> Self {
        let kept = ranges
            .take(MOST_RANGES)
            .filter(|(range, _)| range.begin != 0 && range.begin < range.end);
        let mut ranges: Vec<_> = kept.collect();
        ranges.sort_unstable_by_key(|(range, unit)| (range.begin, std::cmp::Reverse(*unit)));
        UnitRanges(ranges)
    }
}
