//! What the rules ask of a log.

use super::vocabulary::Vocabulary;
use crate::evidence::{Classifier, Line};

/// What the rules look for, so that the rest of a log can be dropped unread.
pub trait Wanted: Sync {
    /// Lower-case texts, compared without regard to ASCII case. A line that holds none is not wanted.
    fn literals(&self) -> Vec<&str>;

    /// Given a line that holds the literal of this index: the number of the pattern that matches
    /// it, if one does. Lines with one number are repeats of each other.
    fn pattern_of(&self, literal: usize, line: &Line) -> Option<usize>;

    /// A quick look, before a line in lower case is repaired: `false` rules out [`Wanted::pattern_of`].
    fn may_match(&self, _literal: usize, _text: &str) -> bool {
        true
    }

    /// [`Wanted::pattern_of`] for each literal that the line holds.
    fn patterns_of(&self, line: &Line) -> Vec<usize>;

    /// The literal of this index is only an alarming word. If several give a line a pattern, it is the same one.
    fn is_a_word(&self, _literal: usize) -> bool {
        false
    }

    fn vocabulary(&self) -> Vocabulary;

    /// Tells the readers of stacks what a frame is.
    fn classifier(&self) -> &dyn Classifier;
    /// Marks the lines that are neither progress nor a reason, and the scripts that are only shown.
    fn mark_asides(&self, lines: &mut [Line]);
}
