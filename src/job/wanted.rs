//! Tells the log reader what the rules look for, so that neither needs to know the other.

use crate::evidence::{Classifier, Line};
use crate::rules::RuleSet;
use crate::text::Wanted;

impl Wanted for RuleSet {
    fn literals(&self) -> &[String] {
        self.patterns.literals()
    }

    fn pattern_of(&self, literal: usize, line: &Line) -> Option<usize> {
        self.patterns.matching_set(literal, line)
    }

    fn classifier(&self) -> &dyn Classifier {
        &self.classes
    }
}
