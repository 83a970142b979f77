//! Finds ranks that ended on the same exception at different places in the program.

use std::collections::BTreeMap;

use crate::diagnose::blame::{blamed_frame, cite_frame};
use crate::evidence::{Fact, FactName, Process, ranks};

/// The fact is about the first rank of the smallest group, and comes with the index of its process.
pub fn find(processes: &[Process]) -> Option<(usize, Fact)> {
    let kind_of =
        |process: &'_ Process| process.fact(FactName::Exception)?.text("type").map(String::from);
    let ranked = || processes.iter().enumerate().filter(|(_, process)| process.rank.is_some());
    let kind = ranked().find_map(|(_, process)| kind_of(process))?;
    let mut groups = BTreeMap::<String, Vec<(usize, usize)>>::new();
    for (index, process) in ranked().filter(|(_, it)| kind_of(it).as_ref() == Some(&kind)) {
        let frames = &process.crashed_thread()?.frames;
        let at = blamed_frame(frames)?;
        groups.entry(frames[at].place()?).or_default().push((index, at));
    }
    let (_, few) = groups.iter().min_by_key(|(_, group)| group.len())?;
    let (other_place, many) =
        groups.iter().max_by_key(|(_, group)| group.len()).filter(|_| groups.len() > 1)?;
    let ranks_of = |group: &[(usize, usize)]| {
        ranks::format(group.iter().filter_map(|(it, _)| processes[*it].rank))
    };
    let (other, at) = *many.first()?;
    let index = few.first()?.0;
    let mut fact = Fact::new(FactName::RanksApart)
        .with("rank", ranks_of(few))
        .with("others", ranks::phrase(&ranks_of(many)))
        .with("other_place", other_place)
        .with_known("message", processes[index].fact(FactName::Exception)?.text("message"));
    fact.evidence.extend(cite_frame(&processes[other], processes[other].crashed_thread()?, at));
    Some((index, fact))
}
