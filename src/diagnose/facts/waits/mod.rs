//! Who waits for whom. Every hang is a cycle or a dead end in one graph of threads and ranks.
//!
//! `threads.rs` and `peers.rs` add the edges; `locks.rs` and `ranks.rs` read the verdicts off them.

mod graph;
mod locks;
mod peers;
mod ranks;
mod threads;

use self::graph::Graph;
pub use self::ranks::who;
use super::position;
use crate::evidence::{Fact, FactName, Process};
use crate::rules::Resource;

pub fn fact_names() -> Vec<FactName> {
    [&locks::FACTS[..], &ranks::FACTS].concat()
}

/// Each fact with the index of the process that it singles out.
pub fn find(processes: &[Process], resources: &[Resource]) -> Vec<(usize, Fact)> {
    let positions = position::of_ranks(processes);
    let mut graph = Graph::default();
    for (index, process) in processes.iter().enumerate() {
        threads::add_waits(&mut graph, index, process, resources);
    }
    peers::add_waits(&mut graph, &positions);

    let of_process = |(index, process)| Some((index, locks::find(&graph, index, process)?));
    let mut facts: Vec<_> = processes.iter().enumerate().filter_map(of_process).collect();
    if !processes.iter().any(Process::has_failed) {
        facts.extend(ranks::find(&graph, positions, !facts.is_empty()));
    }
    facts
}
