//! Reads a large log in one pass, and gives only the parts of it that are worth repairing.

mod blocks;
mod dull;
mod excerpts;
mod marks;

use std::cell::RefCell;
use std::io::Read;

use rayon::prelude::*;

pub use self::blocks::End;
use self::blocks::{Block, Blocks};
use self::dull::Dull;
pub use self::excerpts::{Excerpts, Raw};
use self::marks::{Marked, Search, TRIAL_BLOCKS};
use super::filter::Filter;
use super::readers;
use super::vocabulary::Vocabulary;
use super::wanted::Wanted;

const BLOCKS_FOR_A_THREAD: usize = 8;
/// One thread reads, and it cannot feed more searchers than this many blocks keep busy.
const MOST_BLOCKS: usize = 32;

thread_local!(static SCRATCH: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

/// `sample` is some of the text, from which the search learns what is common in it.
pub fn scan(
    stream: impl Read + Send,
    most_bytes: u64,
    wanted: &dyn Wanted,
    known: &Vocabulary,
    sample: &[u8],
) -> (Excerpts, End) {
    let literals = || wanted.literals().into_iter().chain(readers::literals());
    let mut search = Search {
        wanted,
        known,
        filter: Filter::new(literals(), sample),
        wanted_count: wanted.literals().len(),
        times_prose: vec![0; wanted.literals().len()],
    };
    let mut dull = Dull::new(literals());
    dull.learn(sample, &search.filter, |line| search.wants(line));
    let mut blocks = Blocks::new(stream, most_bytes);
    let mut excerpts = Excerpts::new();

    let batch = || -> Vec<Block> {
        // What is learnt takes effect after a batch. With these sizes, the answer does not depend on the threads.
        let count = (rayon::current_num_threads() * BLOCKS_FOR_A_THREAD).next_power_of_two();
        let count = count.min(MOST_BLOCKS);
        std::iter::repeat_with(Block::default).take(count).collect()
    };
    let (mut current, mut next) = (batch(), batch());
    current.iter_mut().for_each(|block| blocks.fill(block));
    let mut done = 0usize;
    while current.first().is_some_and(|block| !block.bytes().is_empty()) {
        let read = || next.iter_mut().for_each(|block| blocks.fill(block));
        let mark = || {
            current
                .par_iter_mut()
                .with_max_len(1)
                .map(|block| SCRATCH.with_borrow_mut(|it| search.mark(block, &dull, it)))
                .collect::<Vec<Marked>>()
        };
        let (marked, ()) = rayon::join(mark, read);
        for (block, marked) in current.iter().zip(&marked) {
            excerpts.add(block.bytes(), marked, blocks.end.is_some(), known);
            done += 1;
            if done <= TRIAL_BLOCKS {
                search.learn(marked);
            }
            if done >= MOST_BLOCKS && done.is_power_of_two() {
                dull.learn(block.bytes(), &search.filter, |line| search.wants(line));
            }
        }
        std::mem::swap(&mut current, &mut next);
    }
    (excerpts, blocks.end.unwrap_or(End::Whole))
}
