//! Finds a cycle of calls that fills a crashed thread's stack.

use crate::diagnose::blame::cite_frame;
use crate::evidence::{Cycle, Fact, FactName, Frame, Process};

/// The cycle may start this far below the top: the last call is often a leaf that it makes.
const LATEST_START: usize = 48;

const FEWEST_FRAMES: usize = 12;
/// No sound program goes this deep.
const RUNAWAY_FRAMES: u64 = 1000;

pub fn find(process: &Process) -> Option<Fact> {
    let thread = process.suspected_thread()?;
    let frames = thread.frames.get(..thread.omitted_at.unwrap_or(thread.frames.len()))?;
    let depth = (thread.frames.len() as u64).saturating_add(thread.frames_omitted);
    let irregular = || first_return(frames).filter(|_| depth >= RUNAWAY_FRAMES);
    let (start, Cycle { period, length }) = longest_cycle(frames).or_else(irregular)?;
    let cycle = &frames[start..start + period];
    // A printed stack is often cut off; if it is cut inside the cycle, nobody saw where that ends.
    let is_endless = depth >= RUNAWAY_FRAMES || start + length == frames.len();
    let named = cycle.iter().position(|frame| frame.own).unwrap_or(0);
    let mut names: Vec<String> =
        cycle.iter().rev().filter(|frame| !frame.inlined).map(Frame::label).collect();
    names.dedup();
    let mut fact = Fact::new(FactName::Recursion)
        .with("repeating", cycle[named].label())
        .with("cycle", names.join(" > "))
        .with("depth", depth)
        .with("endless", is_endless);
    fact.evidence.extend(
        [named, named + period].iter().filter_map(|at| cite_frame(process, thread, start + at)),
    );
    Some(fact)
}

/// With the index at which it starts.
fn longest_cycle(frames: &[Frame]) -> Option<(usize, Cycle)> {
    let is_same = |a: &Frame, b: &Frame| match (&a.function, &b.function) {
        (None, None) => (a.pc, a.offset) == (b.pc, b.offset),
        (ours, theirs) => ours == theirs,
    };
    let cycles = (0..frames.len().min(LATEST_START + 1))
        .filter_map(|start| Some((start, Cycle::starting(&frames[start..], is_same)?)));
    cycles
        .filter(|(_, cycle)| cycle.length >= FEWEST_FRAMES)
        .min_by_key(|(_, cycle)| std::cmp::Reverse(cycle.length))
}

/// A walk over a tree recurses in no fixed cycle. This is the first function that comes again.
fn first_return(frames: &[Frame]) -> Option<(usize, Cycle)> {
    frames.iter().enumerate().take(LATEST_START).filter(|(_, frame)| frame.own).find_map(
        |(start, frame)| {
            let period =
                1 + frames[start + 1..].iter().position(|other| other.label() == frame.label())?;
            Some((start, Cycle { period, length: period }))
        },
    )
}

#[cfg(test)]
mod tests {
    use super::super::specimens::*;
    use super::*;

    fn crashed(stack: &str, key: &str) -> Option<String> {
        let mut process = rank(0, stack);
        process.threads[0].crashed = true;
        value([process], FactName::Recursion, key)
    }

    #[test]
    fn a_cycle_is_found_below_a_leaf_and_is_endless_where_the_stack_is_cut() {
        let stack = format!("leaf {}", "split refine ".repeat(8));
        assert_eq!(crashed(&stack, "cycle").unwrap(), "refine > split");
        assert_eq!(crashed(&stack, "endless").unwrap(), "yes");
        assert_eq!(crashed(&(stack + "main"), "endless").unwrap(), "no");
    }

    #[test]
    fn a_few_turns_are_no_recursion() {
        assert_eq!(crashed("sort sort sort sort main", "cycle"), None);
    }
}
