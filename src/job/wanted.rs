//! Tells the log reader what the rules look for, so that neither needs to know the other.

use crate::evidence::{Classifier, Line};
use crate::rules::RuleSet;
use crate::text::{Vocabulary, Wanted};

/// Counted from the other end, so that it meets no number of the rules' patterns.
fn alarm_number(rules: &RuleSet, line: &Line) -> Option<usize> {
    Some(usize::MAX - rules.wordings.alarm(line)?.pattern)
}

impl Wanted for RuleSet {
    fn literals(&self) -> Vec<&str> {
        self.patterns.lines.index().literals().chain(self.wordings.literals().literals()).collect()
    }

    fn patterns_of(&self, line: &Line) -> Vec<usize> {
        let mut literals = Vec::new();
        self.patterns.lines.index().find(&line.text, |literal| literals.push(literal));
        literals.sort_unstable();
        literals.dedup();
        let of_rules = literals.into_iter().filter_map(|it| self.patterns.matching_set(it, line));
        of_rules.chain(alarm_number(self, line)).collect()
    }

    fn pattern_of(&self, literal: usize, line: &Line) -> Option<usize> {
        match literal.checked_sub(self.patterns.lines.index().literals().len()) {
            None => self.patterns.matching_set(literal, line),
            Some(word) => {
                self.wordings.is_alarming(word, line).then(|| alarm_number(self, line))?
            }
        }
    }

    fn may_match(&self, literal: usize, text: &str) -> bool {
        let lines = &self.patterns.lines;
        lines.index().users_of(literal).iter().any(|number| lines.may_match(*number, text))
    }

    fn is_a_word(&self, literal: usize) -> bool {
        literal >= self.patterns.lines.index().literals().len()
    }

    fn vocabulary(&self) -> Vocabulary {
        let phrase = |name: &str| self.phrase(name).to_vec();
        let launchers = || self.launchers.iter();
        let starts = launchers().flat_map(|it| it.line_starts.to_vec());
        Vocabulary {
            messages: launchers().flat_map(|it| it.messages.to_vec()).collect(),
            starts: starts.chain(phrase("line-start")).collect(),
            label_signs: launchers().flat_map(|it| it.label_signs.to_vec()).collect(),
            leading_on: phrase("never-last-word"),
            counted: phrase("word-before-number"),
            python_entries: phrase("python-entry-point"),
            loud_levels: phrase("loud-log-level"),
            quiet_levels: phrase("quiet-log-level"),
            fatal_backtraces: self
                .phrase("fatal-backtrace")
                .iter()
                .map(|word| word.to_ascii_lowercase())
                .collect(),
        }
    }

    fn mark_asides(&self, lines: &mut [Line]) {
        self.wordings.mark(lines);
    }

    fn classifier(&self) -> &dyn Classifier {
        &self.classes
    }
}
