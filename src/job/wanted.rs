//! Tells the log reader what the rules look for, so that neither needs to know the other.

use crate::evidence::{Classifier, Line};
use crate::rules::RuleSet;
use crate::text::Wanted;

impl Wanted for RuleSet {
    fn literals(&self) -> Vec<&str> {
        let literals = self.patterns.lines.literals().iter().chain(self.wordings.literals());
        literals.map(String::as_str).collect()
    }

    fn pattern_of(&self, literal: usize, line: &Line) -> Option<usize> {
        match literal < self.patterns.lines.literals().len() {
            true => self.patterns.matching_set(literal, line),
            // Counted from the other end, so that the two kinds of number do not meet.
            false => Some(usize::MAX - self.wordings.alarm(line)?.pattern),
        }
    }

    fn mark_asides(&self, lines: &mut [Line]) {
        self.wordings.mark(lines);
    }

    fn classifier(&self) -> &dyn Classifier {
        &self.classes
    }
}
