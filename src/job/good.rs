//! Compares a run's logs with those of runs that went well.

use anyhow::{Context, Result, ensure};

use crate::evidence::{Evidence, Line, shape};
use crate::input::{Input, Kind};
use crate::rules::RuleSet;
use crate::text::{Outline, Wanted};

#[derive(Default)]
pub struct GoodRuns(Vec<Outline>);

impl GoodRuns {
    pub fn read(paths: &[std::path::PathBuf], rules: &RuleSet) -> Result<Self> {
        let read = |path: &std::path::PathBuf| {
            let input = Input::open(path)?;
            ensure!(input.kind == Kind::Text, "--good {} is not a log", input.name);
            outline(&input, rules)
        };
        Ok(GoodRuns(paths.iter().map(read).collect::<Result<_>>()?))
    }

    /// Marks the lines that a good run prints too, and notes where the log leaves the one most like it.
    pub fn compare(&self, input: &Input, evidence: &mut Evidence, rules: &RuleSet) {
        for log in evidence.logs.iter_mut().filter(|_| !self.0.is_empty()) {
            for line in &mut log.lines {
                let kind = kind_of(line, rules);
                line.usual = self.0.iter().any(|good| good.has(kind));
            }
            // A log that cannot be read to its end already has its warning.
            let Ok(own) = outline(input, rules) else { continue };
            let alike = self.0.iter().max_by_key(|good| own.shared_with(good));
            let alike = alike.filter(|good| own.shared_with(good) > 0);
            log.departure = alike.and_then(|good| own.departure_from(good)).map(Box::new);
        }
    }
}

fn outline(input: &Input, rules: &RuleSet) -> Result<Outline> {
    let kind_of = |line: &Line| kind_of(line, rules);
    let read = crate::text::decoded(input)
        .and_then(|text| Outline::read(&input.name, text, rules.vocabulary(), &kind_of));
    read.with_context(|| format!("cannot read {}", input.name))
}

/// A signal or a status that a rule captures is more than a number.
fn kind_of(line: &Line, rules: &RuleSet) -> u64 {
    let telling = |(number, captures): (usize, Vec<(String, String)>)| {
        let values = captures.into_iter().filter(|(name, _)| name == "signal" || name == "status");
        values.fold(number as u64, |sum, (_, value)| {
            sum ^ shape::with_codes(format!("= {value}").as_bytes())
        })
    };
    let matching = rules.patterns.all_matching(line).into_iter().map(telling);
    matching.fold(shape::without_paths(&line.text), |kind, more| kind.rotate_left(7) ^ more)
}
