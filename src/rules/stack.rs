//! Matches a stack pattern against a thread's frames.

use wildmatch::WildMatch;

use super::classes::Classes;
use super::condition::{FramePattern, StackItem, TOP};
use super::list::TextOr;
use crate::evidence::{ClassRole, ClassSet, Frame};
use crate::names;
use crate::words::file_name;

/// For each pattern that stands for one frame, the index of the frame that it matched.
pub type Placed<'a> = Vec<(&'a FramePattern, usize)>;

/// The match nearest to the innermost frame. It takes time in proportion to frames times items.
pub fn find<'a>(items: &'a [StackItem], frames: &[Frame], classes: &Classes) -> Option<Placed<'a>> {
    let is_tied = matches!(items.first(), Some(TextOr::Text(mark)) if mark == TOP);
    let steps: Vec<Step> =
        items.iter().skip(usize::from(is_tied)).map(|item| Step::new(item, classes)).collect();
    // fits[i][f]: the steps from i on match the frames from f on.
    let mut fits = vec![vec![true; frames.len() + 1]];
    for step in steps.iter().rev() {
        let rest = fits.last()?;
        let mut row = vec![false; frames.len() + 1];
        let mut latest: Option<(&Frame, bool)> = None;
        let mut accepts = |frame| {
            let known = latest.filter(|(other, _)| is_called_again(frame, other));
            latest.insert(known.unwrap_or_else(|| (frame, step.accepts(frame)))).1
        };
        for at in (0..=frames.len()).rev() {
            let next = if step.repeats { row.get(at + 1) } else { rest.get(at + 1) };
            let takes = next == Some(&true) && frames.get(at).is_some_and(&mut accepts);
            row[at] = takes || (step.repeats && rest[at]);
        }
        row.contains(&true).then_some(())?;
        fits.push(row);
    }
    fits.reverse();
    let top = frames.iter().take_while(|frame| ClassRole::Handler.has(frame)).count();
    let mut at = if is_tied {
        Some(top).filter(|top| fits[0][*top])?
    } else {
        fits[0].iter().position(|fits| *fits)?
    };
    let mut placed = Vec::new();
    for (step, rest) in steps.iter().zip(&fits[1..]) {
        if step.repeats {
            at += rest[at..].iter().position(|fits| *fits)?;
        } else {
            placed.extend(step.pattern.map(|pattern| (pattern, at)));
            at += 1;
        }
    }
    Some(placed)
}

/// As in a recursion, whose frames then need one answer.
fn is_called_again(one: &Frame, other: &Frame) -> bool {
    let gist = |it: &Frame| {
        let names =
            [&it.function, &it.module, &it.file].map(|name| name.as_deref().map(str::as_ptr));
        (names, it.classes, it.found_by)
    };
    one.pc == other.pc && gist(one) == gist(other)
}

struct Step<'a> {
    /// `None` for a gap.
    pattern: Option<&'a FramePattern>,
    repeats: bool,
    wanted: ClassSet,
    unwanted: ClassSet,
}

impl<'a> Step<'a> {
    fn new(item: &'a StackItem, classes: &Classes) -> Self {
        let bits = |names: &[String]| names.iter().fold(0, |all, name| all | classes.named(name));
        match item {
            TextOr::Text(_) => Step { pattern: None, repeats: true, wanted: 0, unwanted: 0 },
            TextOr::Table(frame) => Step {
                pattern: Some(frame),
                repeats: frame.repeat,
                wanted: bits(&frame.class),
                unwanted: bits(&frame.not),
            },
        }
    }

    fn accepts(&self, frame: &Frame) -> bool {
        let Some(pattern) = self.pattern else { return true };
        let file = frame.file.as_deref();
        let function = |globs: &[String]| {
            let name = frame.function.as_deref().map(names::bare);
            name.is_some_and(|name| {
                globs.iter().any(|glob| is_like(glob.trim_start_matches('_'), &name))
            })
        };
        (self.wanted == 0 || frame.classes & self.wanted != 0)
            && frame.classes & self.unwanted == 0
            && (pattern.repeat || pattern.guess || !frame.is_guess())
            && (pattern.function.is_empty() || function(&pattern.function))
            && allows(&pattern.module, frame.module_name())
            && (allows(&pattern.file, file) || allows(&pattern.file, file.map(file_name)))
    }
}

/// An empty list allows anything, even an unknown name.
pub fn allows(globs: &[String], name: Option<&str>) -> bool {
    globs.is_empty() || name.is_some_and(|name| globs.iter().any(|glob| is_like(glob, name)))
}

fn is_like(glob: &str, name: &str) -> bool {
    match glob.split_once(['*', '?']) {
        Some((start, _)) => name.starts_with(start) && WildMatch::new(glob).matches(name),
        None => glob == name,
    }
}
