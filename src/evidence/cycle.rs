//! Frames that repeat, as those of a recursion do.

use super::frame::Frame;

const LONGEST_PERIOD: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cycle {
    /// How many frames one turn has.
    pub period: usize,
    /// How many all its turns have.
    pub length: usize,
}

impl Cycle {
    /// A function that is on a stack this often is recursing.
    pub const FEWEST_TURNS: usize = 3;

    /// The longest that starts with the first frame, by its shortest period.
    pub fn starting(frames: &[Frame], is_same: impl Fn(&Frame, &Frame) -> bool) -> Option<Cycle> {
        let mut best: Option<Cycle> = None;
        for period in 1..=LONGEST_PERIOD.min(frames.len() / Self::FEWEST_TURNS) {
            // A multiple of a period ends where that one does.
            if best.is_some_and(|best| period % best.period == 0 && period < best.length) {
                continue;
            }
            let pairs = frames.iter().zip(&frames[period..]);
            let length = period + pairs.take_while(|(a, b)| is_same(a, b)).count();
            if length >= Self::FEWEST_TURNS * period && best.is_none_or(|best| length > best.length)
            {
                best = Some(Cycle { period, length });
            }
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cycle(lines: &[u32]) -> Option<(usize, usize)> {
        let frame = |line: &u32| Frame { line: Some(*line), ..Frame::default() };
        let frames: Vec<Frame> = lines.iter().map(frame).collect();
        Cycle::starting(&frames, Frame::eq).map(|cycle| (cycle.period, cycle.length))
    }

    #[test]
    fn the_longest_run_of_three_turns_wins() {
        assert_eq!(cycle(&[1, 2, 1, 2, 1, 2, 1, 9]), Some((2, 7)));
        assert_eq!(cycle(&[1, 1, 1, 2].repeat(3)), Some((4, 12)));
        assert_eq!(cycle(&[1, 2, 1, 2, 3, 4]), None);
    }
}
