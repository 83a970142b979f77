//! The rules in force, with the tables that they refer to.

use std::collections::BTreeMap;

use super::classes::Classes;
use super::format::{Cause, FactKind, Rule, Sorting, Statement};
use super::launcher::Launchers;
use super::patterns::Patterns;
use super::resources::Resource;
use super::settings::Settings;
use super::wording::Wordings;

pub struct RuleSet {
    /// Sorted by id.
    pub rules: Vec<Rule>,
    pub causes: Vec<Cause>,
    pub facts: BTreeMap<String, FactKind>,
    pub classes: Classes,
    pub resources: Vec<Resource>,
    pub launchers: Launchers,
    pub patterns: Patterns,
    pub statements: Vec<Statement>,
    pub wordings: Wordings,
    pub settings: Settings,
}

impl RuleSet {
    pub fn rule(&self, id: &str) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.id == id)
    }

    pub fn cause(&self, name: &str) -> Option<&Cause> {
        self.causes.iter().find(|cause| cause.name == name)
    }

    pub fn sorting(&self, cause: &str) -> Sorting {
        self.cause(cause).and_then(|cause| cause.triage).unwrap_or_default()
    }

    /// Of a name that a built-in `[phrases]` table has.
    pub fn phrase(&self, name: &str) -> &[String] {
        &self.patterns.shorthands.phrases[name]
    }

    pub fn cause_of(&self, rule: &Rule) -> Option<&Cause> {
        self.cause(rule.cause.as_deref()?)
    }
}
