//! Compares the integer variables of the ranks, to find those that are at another step than the rest.

use std::collections::BTreeMap;

use super::ranks::who;
use crate::diagnose::facts::position::Position;
use crate::evidence::{Fact, FactName, Process};

const MOST_TOLD: usize = 3;
/// A larger gap is more likely between a set and an unset variable.
const WIDEST_GAP: u64 = 100;
/// Smaller numbers are mostly flags, and ranks' neighbours.
const LEAST_COUNT: i64 = 2;

/// The variables on which most ranks agree and the others agree on a value nearby, the nearest
/// first. Each comes with the processes of those others.
pub fn find(positions: &[Position]) -> Vec<(Vec<usize>, Fact)> {
    let mut variables = BTreeMap::<&String, BTreeMap<i64, Vec<&Position>>>::new();
    for position in positions {
        for (name, value) in &position.thread.counters {
            variables.entry(name).or_default().entry(*value).or_default().push(position);
        }
    }
    let split = |(name, values): (&String, BTreeMap<i64, Vec<&Position>>)| {
        let mut groups: [_; 2] = Vec::from_iter(values).try_into().ok()?;
        groups.sort_by_key(|(_, group)| group.len());
        let [(odd, few), (usual, many)] = groups;
        let gap = odd.abs_diff(usual);
        let is_telling = few.len() < many.len()
            && gap <= WIDEST_GAP
            && odd.min(usual) >= 0
            && usual >= LEAST_COUNT;
        let fact = Fact::new(FactName::OddCounter)
            .with("variable", name)
            .with("odd", odd.to_string())
            .with("usual", usual.to_string())
            .with("few", who(&few))
            .with("most", who(&many));
        is_telling.then(|| (gap, few.iter().map(|position| position.index).collect(), fact))
    };
    let mut found: Vec<_> = variables.into_iter().filter_map(split).collect();
    found.sort_by_key(|(gap, ..)| *gap);
    found.into_iter().take(MOST_TOLD).map(|(_, processes, fact)| (processes, fact)).collect()
}

/// The counters were read only to be compared. Those that no fact names stay out of the report.
pub fn forget_untold(processes: &mut [Process]) {
    let facts = processes.iter().flat_map(|process| &process.facts);
    let told = facts.filter(|fact| fact.name == FactName::OddCounter);
    let told: Vec<String> = told.filter_map(|fact| Some(fact.text("variable")?.into())).collect();
    for process in processes {
        process.threads.iter_mut().for_each(|it| it.counters.retain(|name, _| told.contains(name)));
        let earlier = process.samples.iter_mut().flat_map(|sample| &mut sample.threads);
        earlier.for_each(|thread| thread.counters.clear());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::facts::specimens::*;

    #[test]
    fn only_the_counter_that_sets_a_rank_apart_is_told_and_kept() {
        let job = [0, 1, 2, 3].map(|own| {
            let mut process =
                rank(own, if own == 0 { "MPI_Bcast main" } else { "MPI_Barrier main" });
            let (own, is_first) = (i64::from(own), i64::from(own == 0));
            let counters =
                [("step", 70 + is_first), ("rank", own), ("is_root", is_first), ("key", 4711)];
            process.threads[0].counters = counters.map(|(name, it)| (name.into(), it)).into();
            process
        });
        assert_eq!(value(job.clone(), FactName::OddCounter, "few").unwrap(), "rank 0");
        assert_eq!(examined(job)[1].threads[0].counters, [("step".into(), 70)].into());
    }
}
