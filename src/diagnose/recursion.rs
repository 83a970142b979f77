//! Finds a cycle of calls that fills a crashed thread's stack.

use super::blame::cite_frame;
use crate::evidence::{Fact, FactName, Frame, Process};

pub const FACT: FactName = FactName::Recursion;

const LONGEST_CYCLE: usize = 64;
/// The cycle may start this far below the top: the last call is often a leaf that it makes.
const LATEST_START: usize = 48;
const FEWEST_TURNS: usize = 3;
const FEWEST_FRAMES: usize = 12;
/// No sound program goes this deep.
const RUNAWAY_FRAMES: u64 = 1000;

pub fn find(process: &Process) -> Option<Fact> {
    let thread = process.crashed_thread().filter(|_| process.has_failed())?;
    let frames = thread.frames.get(..thread.omitted_at.unwrap_or(thread.frames.len()))?;
    let depth = (thread.frames.len() as u64).saturating_add(thread.frames_omitted);
    let irregular = || first_return(frames).filter(|_| depth >= RUNAWAY_FRAMES);
    let (start, period, length) = longest_cycle(frames).or_else(irregular)?;
    let cycle = &frames[start..start + period];
    // A printed stack is often cut off; if it is cut inside the cycle, nobody saw where that ends.
    let is_endless = depth >= RUNAWAY_FRAMES || start + length == frames.len();
    let named = cycle.iter().position(|frame| frame.own).unwrap_or(0);
    let mut names: Vec<String> =
        cycle.iter().rev().filter(|frame| !frame.inlined).map(Frame::label).collect();
    names.dedup();
    let mut fact = Fact::new(FACT)
        .with("repeating", cycle[named].label())
        .with("cycle", names.join(" > "))
        .with("depth", depth)
        .with("endless", is_endless);
    fact.evidence.extend(
        [named, named + period].iter().filter_map(|at| cite_frame(process, thread, start + at)),
    );
    Some(fact)
}

/// Where it starts, how many frames a turn has, and how many all its turns have.
fn longest_cycle(frames: &[Frame]) -> Option<(usize, usize, usize)> {
    let is_same = |(a, b): (&Frame, &Frame)| match (&a.function, &b.function) {
        (None, None) => (a.pc, a.offset) == (b.pc, b.offset),
        (ours, theirs) => ours == theirs,
    };
    let mut best = None;
    for period in 1..=LONGEST_CYCLE.min(frames.len() / FEWEST_TURNS) {
        let mut start = 0;
        while start <= LATEST_START && start + period < frames.len() {
            let repeated = frames[start..]
                .iter()
                .zip(&frames[start + period..])
                .take_while(|pair| is_same(*pair))
                .count();
            let length = repeated + period;
            if length >= (FEWEST_TURNS * period).max(FEWEST_FRAMES)
                && best.is_none_or(|(_, _, longest)| length > longest)
            {
                best = Some((start, period, length));
            }
            start += repeated + 1;
        }
    }
    best
}

/// A walk over a tree recurses in no fixed cycle. This is the first function that comes again.
fn first_return(frames: &[Frame]) -> Option<(usize, usize, usize)> {
    frames.iter().enumerate().take(LATEST_START).filter(|(_, frame)| frame.own).find_map(
        |(start, frame)| {
            let period =
                1 + frames[start + 1..].iter().position(|other| other.label() == frame.label())?;
            Some((start, period, period))
        },
    )
}
