//! The edges between ranks: each call that only another rank can end, and its peer if that is known.

use foldhash::HashMap;

use super::graph::{Awaited, Graph, Holder, Node, Wait};
use crate::diagnose::facts::position::Position;

pub fn node(position: &Position) -> Node {
    Node::Rank { process: position.index }
}

pub fn add_waits(graph: &mut Graph, positions: &[Position]) {
    let by_rank: HashMap<u32, Node> =
        positions.iter().filter_map(|it| Some((it.process.rank?, node(it)))).collect();
    for position in positions.iter().filter(|position| position.is_waiting()) {
        let peer = position.thread.transfer.as_ref().and_then(|it| by_rank.get(&it.peer?));
        let holder = peer.map_or(Holder::Unknown, |peer| Holder::Known(*peer));
        graph.add(node(position), Wait { awaited: Awaited::Ranks, holder });
    }
}
