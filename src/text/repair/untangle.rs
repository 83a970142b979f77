//! Makes lines of a row: moves its prefixes into fields, and parts the processes that share it.

use super::labels::{self, Label};
use super::numbering::Trust;
use super::row::{FileRow, JOINT, columns};
use super::stamps;
use crate::evidence::Line;
use crate::text::vocabulary::Vocabulary;

/// A longer line loses its middle. The end stays, since a frame has its file and line there.
pub const LONGEST_LINE: usize = 32 << 10;
const KEPT_END: usize = 4 << 10;
const CUT_MARK: &str = " … ";
const LONGEST_CHARACTER: usize = 4;
const MOST_PREFIXES: usize = 6;

pub fn push_lines(lines: &mut Vec<Line>, row: &FileRow, mut trust: Trust, known: &Vocabulary) {
    let mut line = Line { number: row.number, time: row.time.clone(), ..Line::default() };
    let mut rest = row.text.as_str();
    loop {
        let mut stamps = row.stamp.clone();
        rest = take_prefixes(&mut line, &mut stamps, rest, trust, known);
        trust = Trust::default();
        let mut text = std::borrow::Cow::Borrowed("");
        let next = loop {
            let Some((at, label)) = intruder(rest, &line) else {
                text += rest;
                break None;
            };
            text += &rest[..at];
            // Open MPI tags each write, so one line can hold its own tag again.
            if label.rank != line.rank || labels::tagged(&rest[at..]).is_none() {
                break Some((&rest[at..], label));
            }
            rest = label.rest;
        };
        let Some((next, label)) = next else { return finish(lines, line, &stamps, &text, known) };
        let rank = line.rank.filter(|_| label.pid.is_some());
        let following =
            Line { number: row.number, time: line.time.clone(), rank, ..Line::default() };
        finish(lines, std::mem::replace(&mut line, following), &stamps, &text, known);
        // Open MPI writes a frame's label, number and text one by one, so a frame with no number
        // may follow anybody's label.
        let is_stray =
            label.pid.is_some() && !label.rest.starts_with('[') && label.rest.contains("[0x");
        rest = if is_stray { label.rest } else { next };
    }
}

fn take_prefixes<'a>(
    line: &mut Line,
    taken: &mut String,
    mut text: &'a str,
    mut trust: Trust,
    known: &Vocabulary,
) -> &'a str {
    for _ in 0..MOST_PREFIXES {
        if let Some(stamp) = stamps::leading(text) {
            line.time = line.time.take().or(stamp.time);
            // Some launchers sign with nothing but their form of stamp, so it stays.
            if known.is_message(text) {
                break;
            }
            credit(line, Label { host: stamp.host, ..Label::default() });
            taken.push_str(&text[..text.len() - stamp.rest.len()]);
            text = stamp.rest;
            continue;
        }
        let doubtful = || {
            let rank = || labels::colon(text).or_else(|| labels::bracket(text));
            trust.host.then(|| labels::shell(text)).flatten().or_else(|| trust.rank.then(rank)?)
        };
        let Some(label) =
            labels::unmistakable(text).or_else(|| labels::pals(text)).or_else(doubtful)
        else {
            break;
        };
        // What is numbered after a rank's or a process's label is a frame.
        trust =
            Trust { host: false, rank: trust.rank && label.rank.is_none() && label.pid.is_none() };
        credit(line, label);
        text = label.rest;
    }
    text
}

/// An inner label wins: under `srun torchrun`, Slurm's numbers the node and PyTorch's the rank.
fn credit(line: &mut Line, label: Label) {
    line.rank = label.rank.or(line.rank);
    line.pid = label.pid.or(line.pid);
    if let Some(host) = label.host {
        line.host = Some(host.into());
    }
}

/// The first label in the middle of a line, and where it starts.
fn intruder<'a>(text: &'a str, line: &Line) -> Option<(usize, Label<'a>)> {
    memchr::memchr_iter(b'[', text.as_bytes()).find_map(|at| {
        let label = labels::unmistakable(&text[at..])?;
        // A message may well name a `[host:port]`.
        let is_sure = label.pid.is_none() || line.pid.is_some() || label.rest.starts_with("***");
        is_sure.then_some((at, label))
    })
}

pub fn was_shortened(line: &Line) -> bool {
    line.text.len() + LONGEST_CHARACTER * 2 > LONGEST_LINE
}

fn finish(lines: &mut Vec<Line>, mut line: Line, stamps: &str, text: &str, known: &Vocabulary) {
    let written = text.trim_start_matches([' ', '\t']);
    line.indent = u16::try_from(columns(&text[..text.len() - written.len()])).unwrap_or(u16::MAX);
    squeeze(&mut line, written);
    if line.text.is_empty() {
        return;
    }
    // A debugger pads the number of each frame, and there may be millions.
    let was_squeezed = written.trim_ascii_end() != line.text && !written.starts_with('#');
    if (was_squeezed || !stamps.is_empty()) && line.joints.is_empty() && text.len() <= KEPT_END {
        line.written = Some([stamps, text.trim_ascii_end()].concat().replace(JOINT, "").into());
    }
    if line.text.len() > LONGEST_LINE {
        let start = line.text.floor_char_boundary(LONGEST_LINE - KEPT_END);
        let end = line.text.ceil_char_boundary(line.text.len() - KEPT_END + CUT_MARK.len());
        line.text = [&line.text[..start], CUT_MARK, &line.text[end..]].concat();
        line.joints.retain(|joint| *joint < start);
    }
    if let Some(from) = labels::signature(&line.text) {
        line.rank = line.rank.or(from.rank);
        line.pid = line.pid.or(from.pid);
        line.host = line.host.take().or(from.host.map(Into::into));
    }
    if known.is_message(&line.text) {
        line.rank = None;
    }
    line.time = line.time.take().or_else(|| stamps::within(&line.text));
    lines.push(line);
}

/// Sets the text, with each run of blanks made one space, and the joints in it.
fn squeeze(line: &mut Line, text: &str) {
    let bytes = text.as_bytes();
    // `fold` has no early exit, which lets the compiler vectorise it.
    let is_uneven = |found, (byte, next): (&u8, &u8)| {
        found | (*byte < b' ') | ((*byte == b' ') & (*next == b' '))
    };
    if !bytes.iter().zip(bytes.iter().skip(1)).fold(false, is_uneven) && !text.ends_with(JOINT) {
        return line.text.push_str(text.trim_ascii());
    }
    line.text.reserve(text.len());
    let mut after_blank = false;
    for (index, piece) in text.split(JOINT).enumerate() {
        let mut at_joint = index > 0;
        after_blank |= piece.starts_with([' ', '\t']);
        for word in piece.split_ascii_whitespace() {
            if !line.text.is_empty() {
                if after_blank {
                    line.text.push(' ');
                }
                if at_joint {
                    line.joints.push(line.text.len());
                }
            }
            line.text.push_str(word);
            (after_blank, at_joint) = (true, false);
        }
        after_blank = piece.ends_with([' ', '\t']) || (piece.is_empty() && after_blank);
    }
}
