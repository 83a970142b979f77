//! Which instruction of a function gave a register or a place in its frame the value that it has at
//! a later one.

use std::cell::{Cell, RefCell};

use foldhash::{HashMap, HashSet};

use super::effect::{Convention, Next, Operand, Operator, Step};

/// All questions about one function together look at no more instructions than this.
const MOST_VISITS: usize = 1 << 20;

const MOST_SWITCHES: usize = 16;
const LONGEST_RUN: usize = 64;

pub struct Flow {
    pub steps: Vec<Step>,
    convention: &'static Convention,
    /// A bit for each register that a call leaves alone.
    preserved: u64,
    /// The steps that can come just before each.
    before: Vec<Vec<usize>>,
    writers: RefCell<HashMap<(Operand, usize), Writers>>,
    visits: Cell<usize>,
}

/// The steps that may have been the last to write something, in order. `None` is the caller.
type Writers = Option<Vec<Option<usize>>>;

pub enum Source {
    /// `drifts`: a loop has added to it since.
    Step {
        at: usize,
        value: Operand,
        drifts: bool,
    },
    Caller {
        drifts: bool,
    },
}

impl Flow {
    pub fn new(steps: Vec<Step>, convention: &'static Convention, preserved: u64) -> Flow {
        let mut before = vec![Vec::new(); steps.len()];
        let mut switches = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let (target, follows) = match step.effect.next {
                Next::Follows | Next::Call(_) => (None, true),
                Next::Branch(target) => (Some(target), true),
                Next::Jump(Operand::Constant(target)) => (Some(target), false),
                Next::Jump(_) => {
                    switches.push(index);
                    continue;
                }
                Next::Return => continue,
            };
            let target =
                target.and_then(|it| steps.binary_search_by_key(&it, |step| step.turn.start).ok());
            for next in target.into_iter().chain(follows.then_some(index + 1)) {
                before.get_mut(next).into_iter().for_each(|list| list.push(index));
            }
        }
        // A jump through a table may lead to whatever nothing else does.
        switches.truncate(MOST_SWITCHES);
        before
            .iter_mut()
            .skip(1)
            .filter(|it| it.is_empty())
            .for_each(|it| it.clone_from(&switches));
        let (writers, visits) = Default::default();
        Flow { steps, convention, preserved, before, writers, visits }
    }

    /// What `cell` was set to before step `at`, if every way there agrees.
    pub fn source(&self, cell: &Operand, at: usize) -> Option<Source> {
        let (mut first, mut drifts) = (None, false);
        let (mut open, mut seen) = (self.writers(cell, at)?, HashSet::default());
        while let Some(writer) = open.pop() {
            if !seen.insert(writer) {
                continue;
            }
            let value = writer.and_then(|it| self.written(cell, it));
            let is_looping =
                |it: usize| self.writers(cell, it).is_some_and(|all| all.contains(&writer));
            if let Some((writer, value)) = writer.zip(value)
                && advances(&value, cell)
                && is_looping(writer)
            {
                drifts = true;
                open.extend(self.writers(cell, writer)?);
            } else if first.replace(writer).is_some() {
                return None;
            }
        }
        Some(match first? {
            Some(at) => Source::Step { at, value: self.written(cell, at)?, drifts },
            None => Source::Caller { drifts },
        })
    }

    /// Whether `cell` has at step `later` the value that it had at step `at`.
    pub fn is_unchanged(&self, cell: &Operand, at: usize, later: usize) -> bool {
        let has_one_writer = |writers: &Vec<_>| writers.len() == 1;
        let is_straight = || {
            at <= later
                && later - at < LONGEST_RUN
                && (at..later)
                    .all(|it| self.before[it + 1] == [it] && self.written(cell, it).is_none())
        };
        let writers = || self.writers(cell, at).filter(has_one_writer);
        is_straight() || writers().is_some_and(|it| Some(it) == self.writers(cell, later))
    }

    /// Whether `cell` is a register or a place in the frame. Other memory may change unseen.
    pub fn follows(&self, cell: &Operand) -> bool {
        matches!(cell, Operand::Register(_)) || self.frame_register(cell).is_some()
    }

    /// The register that a place in the frame is reached by.
    fn frame_register<'a>(&self, cell: &'a Operand) -> Option<&'a Operand> {
        let Operand::Memory(address, _) = cell else { return None };
        let base = match &**address {
            Operand::Operation(Operator::Add, parts) => match &parts[..] {
                [base, Operand::Constant(_)] => base,
                _ => return None,
            },
            base => base,
        };
        matches!(base, Operand::Register(it) if self.convention.frame.contains(it)).then_some(base)
    }

    fn writers(&self, cell: &Operand, at: usize) -> Writers {
        let key = (cell.clone(), at);
        if let Some(known) = self.writers.borrow().get(&key) {
            return known.clone();
        }
        let found = self.search(cell, at);
        self.writers.borrow_mut().insert(key, found.clone());
        found
    }

    fn search(&self, cell: &Operand, at: usize) -> Writers {
        let base = self.frame_register(cell);
        let (mut found, mut open, mut seen) = (Vec::new(), vec![at], HashSet::default());
        while let Some(step) = open.pop() {
            self.visits.set(self.visits.get() + 1);
            if self.visits.get() > MOST_VISITS {
                return None;
            }
            found.extend((step == 0).then_some(None));
            for earlier in self.before.get(step)?.iter().filter(|it| seen.insert(**it)) {
                match self.written(cell, *earlier) {
                    Some(_) => found.push(Some(*earlier)),
                    // The same offset from another base is another place.
                    None if base.is_some_and(|it| self.written(it, *earlier).is_some()) => {
                        return None;
                    }
                    None => open.push(*earlier),
                }
            }
        }
        found.sort_unstable();
        found.dedup();
        Some(found)
    }

    fn written(&self, cell: &Operand, at: usize) -> Option<Operand> {
        let effect = &self.steps.get(at)?.effect;
        if let (Next::Call(target), Operand::Register(number)) = (&effect.next, cell) {
            let is_kept = *number == self.convention.frame[0]
                || *number < 64 && self.preserved >> number & 1 == 1;
            return (!is_kept).then(|| {
                match [self.convention.result, self.convention.float].contains(number) {
                    true => Operand::Returned(target.clone().into()),
                    false => Operand::other([]),
                }
            });
        }
        let is_it = |target: &Operand| match (target, cell) {
            (Operand::Memory(one, _), Operand::Memory(other, _)) => one == other,
            _ => target == cell,
        };
        effect.sets.iter().find(|(target, _)| is_it(target)).map(|(_, value)| value.clone())
    }
}

/// Whether `value` is `cell` plus something.
fn advances(value: &Operand, cell: &Operand) -> bool {
    match value {
        Operand::Operation(Operator::Add, parts) => parts.contains(cell),
        Operand::Operation(Operator::Extend { .. }, parts) => {
            parts.iter().any(|it| advances(it, cell))
        }
        _ => false,
    }
}
