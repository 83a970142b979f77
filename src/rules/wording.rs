//! The `[[wording]]` tables: how errors sound, and what only sounds like one. This is the one
//! judge of whether a line reports an error.

use std::cmp::Reverse;
use std::sync::Arc;

use serde::Deserialize;

use super::list::List;
use super::literal_index::LiteralIndex;
use super::pattern_set::{Captures, PatternSet};
use super::shorthands::Shorthands;
use crate::evidence::Line;

/// A passage that nothing closes within so many lines is no passage.
const LONGEST_PASSAGE: usize = 200;
const MOST_LEAD_INS: usize = 8;
/// What a box or a bullet puts around a text.
const ORNAMENTS: &[char] = &[' ', '*', '|', '!', '#', '%', '=', '>', '+', '~', '✖', '×', '❌'];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wording {
    pub about: String,
    pub tone: Tone,
    pub line: List<String>,
    /// Where the message stands, if not on the line itself.
    pub reason: Option<Side>,
    /// It only announces an error, and gives way to one that follows it.
    #[serde(default)]
    pub yields: bool,
    /// The lines indented below such an aside are part of it.
    #[serde(default)]
    pub continues: bool,
    /// With this, an aside or a listing is a passage that lasts until such a line.
    pub until: Option<String>,
    pub examples: Vec<String>,
    /// `file:line`.
    #[serde(skip)]
    pub origin: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tone {
    /// Ordinary output with an alarming word.
    Harmless,
    /// Neither progress nor a reason: a warning, a launcher's report, an epilogue.
    Aside,
    /// A script that is only shown.
    Listing,
    /// What stands before a message: a level, a time, the speaker's name.
    LeadIn,
    /// Says how far the work has come.
    Counter,
    #[serde(untagged)]
    Alarm(Gravity),
}

impl Tone {
    pub fn name(self) -> String {
        match self {
            Tone::Alarm(gravity) => format!("{gravity:?}").to_lowercase(),
            Tone::LeadIn => "lead-in".into(),
            _ => format!("{self:?}").to_lowercase(),
        }
    }
}

/// How sure an error's words are that the program cannot go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Gravity {
    Complaint,
    Error,
    Fatal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Side {
    Above,
    Below,
}

/// A line that reports an error.
pub struct Alarm {
    /// The number of its pattern.
    pub pattern: usize,
    pub gravity: Gravity,
    pub reason: Option<Side>,
    pub yields: bool,
    /// The line, or the piece of a wrongly joined one that holds the error.
    pub text: String,
}

/// The patterns of some of the wordings.
struct Group {
    set: PatternSet,
    /// For each pattern, the index of its wording.
    owners: Vec<usize>,
}

impl Group {
    fn of(list: &[Wording], shorthands: &Arc<Shorthands>, is_in: fn(&Wording) -> bool) -> Self {
        let (mut set, mut owners) = (PatternSet::new(shorthands), Vec::new());
        for (index, wording) in list.iter().enumerate().filter(|(_, wording)| is_in(wording)) {
            for source in wording.line.iter() {
                if set.add(source) == owners.len() {
                    owners.push(index);
                }
            }
        }
        Group { set, owners }
    }

    /// Each pattern that matches, with where its match starts.
    fn find(&self, text: &str) -> impl Iterator<Item = (usize, usize)> {
        let placed = move |number| Some((number, self.set.position(number, text)?));
        self.set.candidates(text).into_iter().filter_map(placed)
    }
}

pub struct Wordings {
    /// A site's come first.
    pub list: Vec<Wording>,
    alarms: Group,
    harmless: Group,
    asides: Group,
    lead_ins: Group,
    counters: Group,
    closers: PatternSet,
}

impl Wordings {
    pub fn new(list: Vec<Wording>, shorthands: &Arc<Shorthands>) -> Self {
        let group = |is_in| Group::of(&list, shorthands, is_in);
        let mut closers = PatternSet::new(shorthands);
        for source in list.iter().filter_map(|wording| wording.until.as_ref()) {
            closers.add(source);
        }
        Wordings {
            alarms: group(|it| matches!(it.tone, Tone::Alarm(_))),
            harmless: group(|it| it.tone == Tone::Harmless),
            asides: group(|it| matches!(it.tone, Tone::Aside | Tone::Listing)),
            lead_ins: group(|it| it.tone == Tone::LeadIn),
            counters: group(|it| it.tone == Tone::Counter),
            closers,
            list,
        }
    }

    /// A line that holds none of these reports no error.
    pub fn literals(&self) -> &LiteralIndex {
        self.alarms.set.index()
    }

    /// The gravest error that the line reports. Of alarming and calming words, the first decide:
    /// `WARNING: cannot open` is no error, and `ERROR: too many warnings` is one.
    pub fn alarm(&self, line: &Line) -> Option<Alarm> {
        let mut alarms = line.readings().map(|text| self.alarm_in(text));
        let whole = alarms.next().flatten();
        let is_alarming = whole.is_some();
        let pieces = alarms.flatten().filter(|it| is_alarming || it.gravity > Gravity::Complaint);
        // A piece that starts with the error is shorter than the whole.
        whole.into_iter().chain(pieces).reduce(|best, piece| {
            let is_later = !best.text.starts_with(&piece.text) && best.text.ends_with(&piece.text);
            if piece.gravity > best.gravity || piece.gravity == best.gravity && is_later {
                piece
            } else {
                best
            }
        })
    }

    /// Whether a pattern that needs the literal of this index matches, which is quicker to tell.
    pub fn is_alarming(&self, word: usize, line: &Line) -> bool {
        let set = &self.alarms.set;
        let matches = |number: &usize| line.readings().any(|it| set.is_match(*number, it));
        self.literals().users_of(word).iter().any(matches)
    }

    fn alarm_in(&self, text: &str) -> Option<Alarm> {
        let (set, wording) = (&self.alarms.set, |number| &self.list[self.alarms.owners[number]]);
        let gravity = |number: usize| match wording(number).tone {
            Tone::Alarm(gravity) => Some(gravity),
            _ => None,
        };
        let mut numbers = set.candidates(text);
        numbers.sort_by_key(|number| Reverse(gravity(*number)));
        let pattern = *numbers.iter().find(|number| set.is_match(**number, text))?;
        let is_of_one_line = |number: usize| self.list[self.asides.owners[number]].until.is_none();
        let asides = self.asides.find(text).filter(|(number, _)| is_of_one_line(*number));
        if let Some(calm) = self.harmless.find(text).chain(asides).map(|(_, at)| at).min() {
            numbers
                .iter()
                .filter_map(|number| set.position(*number, text))
                .find(|at| *at < calm)?;
        }
        let Wording { reason, yields, .. } = *wording(pattern);
        Some(Alarm { pattern, gravity: gravity(pattern)?, reason, yields, text: text.into() })
    }

    /// Whether the pattern of some wording matches this text.
    pub fn matches(&self, source: &str, text: &str) -> bool {
        let groups = [&self.alarms, &self.harmless, &self.asides, &self.lead_ins, &self.counters];
        groups.iter().any(|it| it.set.number_of(source).is_some_and(|n| it.set.is_match(n, text)))
    }

    pub fn captures(&self, alarm: &Alarm) -> Captures {
        self.alarms.set.captures(alarm.pattern, &alarm.text).unwrap_or_default()
    }

    /// The text without its ornaments and lead-ins, and what those captured.
    pub fn message<'t>(&self, mut text: &'t str) -> (&'t str, Captures) {
        let mut captures = Captures::new();
        for _ in 0..MOST_LEAD_INS {
            text = text.trim_start_matches(ORNAMENTS);
            let set = &self.lead_ins.set;
            let split = set.candidates(text).into_iter().find_map(|number| set.split(number, text));
            let Some((found, rest)) = split else { break };
            captures.extend(found);
            text = rest;
        }
        (text.trim_end_matches(|c| c != '%' && c != '>' && ORNAMENTS.contains(&c)), captures)
    }

    /// What the first counter that fits captures.
    pub fn counter(&self, text: &str) -> Option<Captures> {
        let set = &self.counters.set;
        set.candidates(text).into_iter().find_map(|number| set.captures(number, text))
    }

    /// Marks asides and listings. In a passage, only an error or worse is no aside.
    pub fn mark(&self, lines: &mut [Line]) {
        let (mut passage_end, mut listing_end) = (0, 0);
        // The indent and the last line so far of an aside that continues.
        let mut open: Option<(u16, u64)> = None;
        for at in 0..lines.len() {
            // A flood of one line is judged once.
            let twin = at.checked_sub(1).map(|before| &lines[before]);
            let twin = twin.filter(|it| it.text == lines[at].text && !it.aside && !it.listing);
            if twin.is_some() && open.is_none() && at >= passage_end.max(listing_end) {
                continue;
            }
            let Line { indent, number, .. } = lines[at];
            open = open.filter(|(of_its_start, last)| indent > *of_its_start && number == last + 1);
            let is_loud =
                || self.alarm(&lines[at]).is_some_and(|it| it.gravity > Gravity::Complaint);
            open = open.filter(|_| !is_loud());
            if let Some((_, last)) = &mut open {
                (*last, lines[at].aside) = (number, true);
            }
            let (mut is_aside, mut continues) = (false, false);
            let line = &lines[at];
            let is_marked = line.aside || line.listing;
            for (number, _) in self.asides.find(if is_marked { "" } else { &line.text }) {
                let wording = &self.list[self.asides.owners[number]];
                let Some(until) = &wording.until else {
                    (is_aside, continues) = (true, continues || wording.continues);
                    continue;
                };
                match wording.tone {
                    Tone::Listing => listing_end = self.closing(until, lines, at).unwrap_or(at),
                    _ if at < passage_end => {}
                    _ => passage_end = self.closing(until, lines, at).map_or(0, |end| end + 1),
                }
            }
            let least = if is_aside { Gravity::Complaint } else { Gravity::Error };
            let is_quiet = || self.alarm(&lines[at]).is_none_or(|alarm| alarm.gravity < least);
            lines[at].aside |= (is_aside || at < passage_end) && is_quiet();
            lines[at].listing |= at < listing_end;
            open = open.or((continues && lines[at].aside).then_some((indent, number)));
        }
    }

    /// The index of the line that closes a passage.
    fn closing(&self, until: &str, lines: &[Line], start: usize) -> Option<usize> {
        let number = self.closers.number_of(until)?;
        let mut later = lines.iter().enumerate().skip(start + 1).take(LONGEST_PASSAGE);
        later.find(|(_, line)| self.closers.is_match(number, &line.text)).map(|(at, _)| at)
    }
}
