//! The `[[setting]]` tables: the scheduler, the language and the like that a job shows signs of,
//! so that advice can fit it.

use std::sync::Arc;

use serde::Deserialize;

use super::list::List;
use super::pattern_set::PatternSet;
use super::shorthands::Shorthands;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    pub name: String,
    pub about: String,
    /// Tried on the lines that a report keeps.
    #[serde(default)]
    pub line: List<String>,
    /// Tried on the names of the inputs, and of the failed stack's files and modules.
    #[serde(default)]
    pub file: List<String>,
    /// `file:line`.
    #[serde(skip)]
    pub origin: String,
}

pub struct Settings {
    pub list: Vec<Setting>,
    patterns: PatternSet,
}

impl Settings {
    pub fn new(list: Vec<Setting>, shorthands: &Arc<Shorthands>) -> Self {
        let mut patterns = PatternSet::new(shorthands);
        for source in list.iter().flat_map(|setting| setting.line.iter().chain(setting.file.iter()))
        {
            patterns.add(source);
        }
        Settings { list, patterns }
    }

    pub fn holds(&self, name: &str, lines: &[&str], files: &[&str]) -> bool {
        let fits = |sources: &[String], texts: &[&str]| {
            let mut numbers = sources.iter().filter_map(|source| self.patterns.number_of(source));
            numbers.any(|number| texts.iter().any(|text| self.patterns.is_match(number, text)))
        };
        let mut named = self.list.iter().filter(|setting| setting.name == name);
        named.any(|setting| fits(&setting.file, files) || fits(&setting.line, lines))
    }
}
