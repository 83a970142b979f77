//! The graph of waits. A node waits for one thing at a time, so it has at most one edge.

use foldhash::{HashMap, HashSet};

use crate::rules::{Resource, ResourceKind};

/// `process` and `thread` are indexes into the evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Thread { process: usize, thread: usize },
    Rank { process: usize },
}

#[derive(Clone, Copy, Debug)]
pub struct Wait<'a> {
    pub awaited: Awaited<'a>,
    pub holder: Holder,
}

#[derive(Clone, Copy, Debug)]
pub enum Awaited<'a> {
    /// One of the program's own.
    Lock,
    Resource(&'a Resource),
    /// A message or a collective call, which only another rank can complete.
    Ranks,
}

/// Who could end a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// Memory or a call's arguments name it.
    Known(Node),
    /// Its frames say so.
    Inferred(Node),
    /// The id of a thread that the process does not have.
    Gone(u64),
    Unknown,
}

impl Holder {
    pub fn node(self) -> Option<Node> {
        match self {
            Holder::Known(node) | Holder::Inferred(node) => Some(node),
            Holder::Gone(_) | Holder::Unknown => None,
        }
    }
}

impl<'a> Wait<'a> {
    pub fn resource(&self) -> Option<&'a Resource> {
        match self.awaited {
            Awaited::Resource(resource) => Some(resource),
            Awaited::Lock | Awaited::Ranks => None,
        }
    }

    /// For something that one thread holds, as opposed to an event.
    pub fn is_for_a_lock(&self) -> bool {
        match self.awaited {
            Awaited::Lock => true,
            Awaited::Resource(resource) => resource.kind != ResourceKind::Threads,
            Awaited::Ranks => false,
        }
    }
}

#[derive(Default)]
pub struct Graph<'a> {
    waits: HashMap<Node, Wait<'a>>,
}

impl<'a> Graph<'a> {
    pub fn add(&mut self, waiter: Node, wait: Wait<'a>) {
        self.waits.insert(waiter, wait);
    }

    pub fn wait(&self, waiter: Node) -> Option<Wait<'a>> {
        self.waits.get(&waiter).copied()
    }

    pub fn holder(&self, waiter: Node) -> Option<Node> {
        self.wait(waiter)?.holder.node()
    }

    /// The first cycle that these nodes lead to, without those that only queue behind it.
    pub fn cycle(&self, starts: impl IntoIterator<Item = Node>) -> Option<Vec<Node>> {
        let mut seen = HashSet::default();
        starts.into_iter().find_map(|start| {
            let (mut path, mut next) = (Vec::new(), Some(start));
            while let Some(node) = next.filter(|node| seen.insert(*node)) {
                path.push(node);
                next = self.holder(node);
            }
            let again = path.iter().position(|node| Some(*node) == next)?;
            Some(path.split_off(again))
        })
    }
}
