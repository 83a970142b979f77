//! Sets of ranks as launchers write them: `0-6169,6171-9999`.

use std::collections::BTreeSet;

/// No job has more ranks than this, so a damaged range cannot fill the memory.
const MOST_RANKS: usize = 1 << 22;

/// Ranges that take more characters than this are too scattered to read, and are given as a count.
pub const LONGEST_RANGES: usize = 40;

pub fn format(ranks: impl IntoIterator<Item = u32>) -> String {
    let ranks = Vec::from_iter(BTreeSet::from_iter(ranks));
    let runs = ranks.chunk_by(|a, b| a.checked_add(1) == Some(*b));
    written(runs.filter_map(|run| Some((*run.first()?, *run.last()?))))
}

/// The ranks below `size` that are not `present`.
pub fn format_absent(present: &BTreeSet<u32>, size: u32) -> String {
    let starts = [0].into_iter().chain(present.iter().map(|rank| rank.saturating_add(1)));
    let gaps = starts.zip(present.iter().copied().chain([size])).filter(|(start, end)| start < end);
    written(gaps.map(|(start, end)| (start, end - 1)))
}

fn written(runs: impl Iterator<Item = (u32, u32)>) -> String {
    let run =
        |(first, last)| if first == last { format!("{first}") } else { format!("{first}-{last}") };
    runs.map(run).collect::<Vec<_>>().join(",")
}

/// Parts that are not a number or a range are skipped.
pub fn parse(text: &str) -> impl Iterator<Item = u32> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.trim().parse::<u32>().ok()?..=last.trim().parse().ok()?)
    };
    text.split(',').filter_map(range).flatten().take(MOST_RANKS)
}

/// `rank 2` or `ranks 0-1,3`.
pub fn phrase(ranges: &str) -> String {
    let plural = if ranges.contains(['-', ',']) { "s" } else { "" };
    format!("rank{plural} {ranges}")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn runs_become_ranges() {
        assert_eq!(format([7, 0, 1, 2, 2, 9, 10]), "0-2,7,9-10");
        assert_eq!(parse("0-2,x,7").collect::<Vec<_>>(), [0, 1, 2, 7]);
    }

    #[test]
    fn absent_ranks_cost_no_more_than_the_present_ones() {
        assert_eq!(format_absent(&[1, 2, 4].into(), 4_000_000_000), "0,3,5-3999999999");
        assert_eq!(format_absent(&[0, 1].into(), 2), "");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn ranges_round_trip(ranks in prop::collection::btree_set(prop_oneof![0..99u32, any::<u32>()], 0..80)) {
            let ranks: Vec<u32> = ranks.into_iter().collect();
            prop_assert_eq!(parse(&format(ranks.clone())).collect::<Vec<_>>(), ranks);
        }
    }
}
