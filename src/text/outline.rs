//! The kinds of line that a log has, in the order in which they first come. Two such outlines show
//! where one run left the path of another.

use std::io::{BufRead, BufReader, Read};

use foldhash::HashMap;

use super::repair::{self, LONGEST_LINE};
use super::vocabulary::Vocabulary;
use crate::evidence::{Citation, Departure, Line, shape};

/// Lines of further shapes are passed over.
const MOST_SHAPES: usize = 100_000;
const LONGEST_QUOTE: usize = 200;

pub struct Outline {
    source: String,
    known: Vocabulary,
    kinds: Vec<LineKind>,
    /// Indexes into `kinds`.
    by_shape: HashMap<u64, usize>,
}

struct LineKind {
    shape: u64,
    first: (u64, String),
    last: (u64, Vec<u8>),
}

/// Lines are of one kind if they differ only in their numbers and paths, and the same rules know
/// them: `exit code 0` and `exit code 1` are not alike.
pub type KindOf<'a> = &'a dyn Fn(&Line) -> u64;

impl Outline {
    pub fn read(
        source: &str,
        stream: impl Read,
        known: Vocabulary,
        kind_of: KindOf,
    ) -> std::io::Result<Outline> {
        let mut outline = Outline {
            source: source.into(),
            known,
            kinds: Vec::new(),
            by_shape: HashMap::default(),
        };
        // Most lines look like an earlier one, and need no repair to be placed.
        let mut placed = HashMap::<u64, Option<usize>>::default();
        let (mut stream, mut raw, mut number) = (BufReader::new(stream), Vec::new(), 1);
        while stream.by_ref().take(LONGEST_LINE as u64).read_until(b'\n', &mut raw)? > 0 {
            let text = raw.trim_ascii_end();
            let likeness = shape::with_codes(text);
            let at = placed
                .get(&likeness)
                .copied()
                .unwrap_or_else(|| outline.add(number, text, kind_of));
            if placed.len() < MOST_SHAPES {
                placed.insert(likeness, at);
            }
            if let Some((last, bytes)) = at.map(|at| &mut outline.kinds[at].last) {
                *last = number;
                text[..text.len().min(LONGEST_QUOTE)].clone_into(bytes);
            }
            number += u64::from(raw.ends_with(b"\n"));
            raw.clear();
        }
        Ok(outline)
    }

    fn add(&mut self, number: u64, raw: &[u8], kind_of: KindOf) -> Option<usize> {
        let lines = repaired(raw, &self.known);
        let place = |line: Line| {
            let shape = kind_of(&line);
            if self.kinds.len() < MOST_SHAPES && !self.by_shape.contains_key(&shape) {
                self.by_shape.insert(shape, self.kinds.len());
                let text = line.text[..line.text.floor_char_boundary(LONGEST_QUOTE)].into();
                self.kinds.push(LineKind {
                    shape,
                    first: (number, text),
                    last: Default::default(),
                });
            }
            self.by_shape.get(&shape).copied()
        };
        lines
            .into_iter()
            .filter(|it| it.text.contains(char::is_alphanumeric))
            .filter_map(place)
            .reduce(|_, last| last)
    }

    pub fn has(&self, shape: u64) -> bool {
        self.by_shape.contains_key(&shape)
    }

    /// How many kinds of line both have.
    pub fn shared_with(&self, other: &Outline) -> usize {
        self.kinds.iter().filter(|kind| other.has(kind.shape)).count()
    }

    /// The point in the good run before which this one printed most of the same, and after which
    /// least. `None` if it followed the good run to its end.
    pub fn departure_from(&self, good: &Outline) -> Option<Departure> {
        let leads = good.kinds.iter().scan(0i64, |lead, kind| {
            *lead += if self.has(kind.shape) { 1 } else { -1 };
            Some(*lead)
        });
        let leads: Vec<i64> = [0].into_iter().chain(leads).collect();
        let (at, _) = leads.iter().enumerate().max_by_key(|(_, lead)| **lead)?;
        let expected = good.kinds.get(at)?;
        let on_the_path = self
            .kinds
            .iter()
            .filter(|it| good.by_shape.get(&it.shape).is_some_and(|index| *index < at));
        let last = on_the_path.map(|kind| &kind.last).max();
        let is_new = |kind: &&LineKind| {
            !good.has(kind.shape) && last.is_none_or(|(line, _)| kind.first.0 > *line)
        };
        let cite = |outline: &Outline, (line, text): &(u64, String)| {
            Citation::new(&outline.source, Some(*line), text)
        };
        Some(Departure {
            last_shared: last.and_then(|(line, raw)| {
                Some(cite(self, &(*line, repaired(raw, &self.known).pop()?.text)))
            }),
            expected: cite(good, &expected.first),
            instead: self.kinds.iter().find(is_new).map(|kind| cite(self, &kind.first)),
        })
    }
}

fn repaired(raw: &[u8], known: &Vocabulary) -> Vec<Line> {
    let mut lines = Vec::new();
    repair::alone(raw, known, &mut lines);
    lines
}
