//! A rule file as it is written. Sites keep these, so a key may be added and never changed.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::classes::Class;
use super::condition::Condition;
use super::launcher::Launcher;
use super::list::{List, TextOr};
use super::origin::Origin;
use super::resources::Resource;
use super::settings::Setting;
use super::template;
use super::wording::Wording;
use crate::evidence::{Confidence, Sender, SignalName};

pub const FORMAT: u32 = 1;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleFile {
    pub format: u32,
    #[serde(default)]
    pub disable: Vec<String>,
    #[serde(default)]
    pub rule: Vec<Rule>,
    #[serde(default)]
    pub class: Vec<Class>,
    #[serde(default)]
    pub resource: Vec<Resource<String>>,
    #[serde(default)]
    pub cause: Vec<Cause>,
    #[serde(default)]
    pub fact: Vec<FactKind>,
    #[serde(default)]
    pub launcher: Vec<Launcher>,
    #[serde(default)]
    pub phrases: BTreeMap<String, List<String>>,
    #[serde(default)]
    pub patterns: BTreeMap<String, List<String>>,
    #[serde(default)]
    pub texts: BTreeMap<String, String>,
    #[serde(default)]
    pub statement: Vec<Statement>,
    #[serde(default)]
    pub wording: Vec<Wording>,
    #[serde(default)]
    pub setting: Vec<Setting>,
    /// The rules and classes that it names and some file must define, each with its `file:line`.
    #[serde(skip)]
    pub mentions: Vec<(Mention, String)>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: String,
    pub cause: Option<String>,
    #[serde(default)]
    pub kind: Kind,
    #[serde(default = "likely")]
    pub confidence: Confidence,
    #[serde(default)]
    pub explains: List<String>,
    #[serde(default)]
    pub refines: List<String>,
    #[serde(default)]
    pub leads_to: List<String>,
    /// A detail's texts replace those of the root cause, and are not added to them.
    #[serde(default)]
    pub headline: bool,
    pub signal: Option<SignalName>,
    pub when: Condition,
    #[serde(skip)]
    pub origin: Origin,
    /// A built-in rule's is read from its text on first use, as a run needs only a few.
    #[serde(skip)]
    pub(super) prose: OnceLock<Box<Prose>>,
    /// The `[texts]` tables, to which its prose may refer.
    #[serde(skip)]
    pub(super) shared_texts: Arc<BTreeMap<String, String>>,
    #[serde(rename = "title")]
    _title: Option<IgnoredAny>,
    #[serde(rename = "explanation")]
    _explanation: Option<IgnoredAny>,
    #[serde(rename = "advice")]
    _advice: Option<IgnoredAny>,
    #[serde(rename = "examples")]
    _examples: Option<IgnoredAny>,
}

/// The keys of a rule that matching does not need.
#[derive(Debug, Default, Deserialize)]
pub struct Prose {
    pub title: String,
    #[serde(default)]
    pub explanation: List<String>,
    #[serde(default)]
    pub advice: List<String>,
    pub examples: Examples,
}

/// That of each rule of a file.
#[derive(Deserialize)]
pub(super) struct FileProse {
    #[serde(default)]
    pub rule: Vec<Prose>,
}

impl Prose {
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        self.explanation.iter().chain(self.advice.iter()).chain([&self.title])
    }

    pub(super) fn insert_texts(&mut self, texts: &BTreeMap<String, String>) {
        let all = self.explanation.0.iter_mut().chain(&mut self.advice.0).chain([&mut self.title]);
        all.for_each(|text| template::insert_texts(text, texts));
    }
}

impl Rule {
    /// Whether a list of ids and causes, in which `*` is all, names this rule.
    pub fn is_among(&self, names: &[String]) -> bool {
        names
            .iter()
            .any(|name| name == "*" || *name == self.id || Some(name) == self.cause.as_ref())
    }

    pub fn prose(&self) -> &Prose {
        self.prose.get_or_init(|| {
            let read = toml::from_str::<FileProse>(self.origin.text()).ok();
            let mut prose = read.and_then(|mut file| file.rule.pop()).unwrap_or_default();
            prose.insert_texts(&self.shared_texts);
            Box::new(prose)
        })
    }
}

/// Lines that state a fact.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Statement {
    pub fact: String,
    /// Given to the fact beside what the lines capture.
    #[serde(default)]
    pub values: BTreeMap<String, String>,
    pub when: Condition,
    pub examples: Vec<String>,
    /// `file:line`.
    #[serde(skip)]
    pub origin: String,
}

#[derive(Debug)]
pub enum Mention {
    Rule(String),
    Class(String),
}

fn likely() -> Confidence {
    Confidence::Likely
}

/// How much a finding proves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    Failure,
    Generic,
    Stop,
    Suspect,
    Message,
    Symptom,
    Exit,
    Detail,
    Note,
    Success,
}

impl Kind {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// It says that something went wrong, and so can be a root cause.
    pub fn is_trouble(self) -> bool {
        !matches!(self, Kind::Detail | Kind::Note | Kind::Success)
    }

    /// It only shows that something else had failed.
    pub fn is_aftermath(self) -> bool {
        matches!(self, Kind::Symptom | Kind::Exit)
    }

    /// A program can print it and go on.
    pub fn is_survivable(self) -> bool {
        matches!(self, Kind::Suspect | Kind::Message)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Examples {
    #[serde(rename = "match")]
    pub matching: Vec<Example>,
    pub no_match: Vec<Example>,
}

/// The logs and processes of one job.
pub type Example = List<TextOr<Specimen>>;

/// A process as a core would show it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Specimen {
    /// A signal or a debugger holds it.
    pub stopped: bool,
    pub signal: Option<String>,
    pub code: Option<String>,
    pub address: Option<crate::evidence::Address>,
    pub sender: Option<Sender>,
    pub cpu: Option<String>,
    pub os: Option<String>,
    pub rank: Option<u32>,
    /// How many ranks the job has.
    pub size: Option<u32>,
    pub stack: Vec<String>,
    /// The stack in an earlier sample.
    pub earlier: Option<Vec<String>>,
    pub facts: BTreeMap<String, BTreeMap<String, String>>,
    pub preload: Option<String>,
    /// Of the send or receive that it is in.
    pub transfer: Option<crate::evidence::Transfer>,
    pub counters: BTreeMap<String, i64>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cause {
    pub name: String,
    pub about: String,
    /// What each of its rules explains, if it is at least `likely`.
    #[serde(default)]
    pub explains: Vec<String>,
    #[serde(default)]
    pub refines: Vec<String>,
    #[serde(default)]
    pub leads_to: Vec<String>,
    /// It mostly follows from another failure, and so loses to any that it is not known to precede.
    #[serde(default)]
    pub secondary: bool,
    /// It comes before a job's work, so work in any of the job's files shows that it was survived.
    #[serde(default)]
    pub before_the_work: bool,
    /// A bare signal gets this cause, so a `generic` rule that has it says least of all.
    #[serde(default)]
    pub vague: bool,
    /// Without it, a cause keeps that of the one that it replaces: baselines depend on it.
    pub triage: Option<Sorting>,
}

/// How triage tells the failures of a cause apart. `docs/rules.md` explains each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sorting {
    pub external: bool,
    pub one_bug: bool,
    pub memory_fault: bool,
    pub runaway: bool,
    pub deliberate: bool,
    pub quotes_data: bool,
    pub unspecific: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FactKind {
    pub name: String,
    pub about: String,
    #[serde(default)]
    pub values: Vec<String>,
}
