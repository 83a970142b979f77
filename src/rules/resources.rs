//! The things that a thread can wait for, and the classes of frames that ask for and hold each.

use serde::Deserialize;

use super::classes::Classes;
use crate::evidence::ClassSet;

/// A `[[resource]]` table. `C` is a class: its name in a rule file, and its bit once loaded.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resource<C = ClassSet> {
    pub name: String,
    /// How it reads after "waits for".
    pub called: String,
    #[serde(default)]
    pub kind: ResourceKind,
    /// A thread that sleeps inside such a frame waits for it.
    pub asked_in: C,
    /// A thread with such a frame holds it…
    #[serde(default)]
    pub held_in: C,
    /// …unless it has since entered one of these.
    #[serde(default)]
    pub released_in: C,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ResourceKind {
    /// A thread that asks for it again waits for itself.
    #[default]
    Lock,
    /// A thread that waits for it does not hold it.
    ReentrantLock,
    /// Each function that asks has its own, and holds it until its first call returns.
    Guard,
    /// Other threads, which nobody holds.
    Threads,
}

impl Resource<String> {
    pub fn class_names(&self) -> impl Iterator<Item = &String> {
        [&self.asked_in, &self.held_in, &self.released_in].into_iter().filter(|it| !it.is_empty())
    }

    pub fn resolve(self, classes: &Classes) -> Resource {
        Resource {
            asked_in: classes.named(&self.asked_in),
            held_in: classes.named(&self.held_in),
            released_in: classes.named(&self.released_in),
            name: self.name,
            called: self.called,
            kind: self.kind,
        }
    }
}
