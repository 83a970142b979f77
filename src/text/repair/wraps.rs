//! Joins lines that a mail client or a terminal wrapped, where a file or a part of it looks wrapped.
//!
//! A wrapper breaks a line only when the next word does not fit. So a row can have a rest only if
//! the first word of the next row would have passed the width, which no row exceeds.

use std::ops::RangeInclusive;

use foldhash::HashSet;

use super::row::{Row, columns, last_word};
use super::starts;
use crate::evidence::shape;
use crate::words::{first_word, squeezed};

/// Mail clients wrap between words at these widths.
const WORD_WIDTHS: RangeInclusive<usize> = 60..=80;
/// The narrowest common width, assumed where too few rows show the true one.
const USUAL_WIDTH: usize = 72;
const ROWS_THAT_SHOW_A_WIDTH: usize = 12;
/// In a file with long lines, a part is wrapped if it has this many sure joins, and one in
/// `SPARSEST_JOINS` rows.
const LEAST_JOINS_IN_PART: usize = 5;
const SPARSEST_JOINS: usize = 8;
const TERMINAL_WIDTH: usize = 80;
/// A word wrap leaves as many rows in each of these last columns as in the very last.
const RAGGED_COLUMNS: usize = 5;

/// More full rows than this, one after another, are data and no wrapped line.
const MOST_ROWS_OF_A_LINE: usize = 100;
/// The most blanks between two columns of a table that a break is taken to have dropped.
const WIDEST_GAP: usize = 20;
/// Open MPI draws this many dashes above and below each help text.
const HELP_RULE_WIDTH: usize = 74;

/// How a row is tied to the one before it.
#[derive(Clone, Copy, PartialEq)]
enum Tie {
    None,
    /// It may be the rest, if others show that the text is wrapped.
    Perhaps,
    Word,
    MidWord,
}

/// Whether a line opens a record of some format, and so cannot be the rest of another.
pub type OpensRecord = fn(&str) -> bool;

pub fn join(rows: Vec<Row>, opens: OpensRecord) -> Vec<Row> {
    let mut ties = vec![Tie::None; rows.len()];
    if let Some(width) = terminal_width(&rows, opens) {
        tie_full_rows(&rows, width, &mut ties);
    } else {
        let mut start = 0;
        for message in messages(&rows) {
            for part in message
                .split(|row| has_two_words(row) && row.width() - row.margin > *WORD_WIDTHS.end())
            {
                tie_words(
                    part,
                    part.len() == message.len(),
                    opens,
                    &mut ties[start..start + part.len()],
                );
                start += part.len() + 1;
            }
            start -= 1;
        }
        tie_unquoted_rests(&rows, opens, &mut ties);
        tie_cut_words(&rows, &mut ties);
    }
    for run in ties.split_mut(|tie| *tie == Tie::None).filter(|run| run.len() > MOST_ROWS_OF_A_LINE)
    {
        run.fill(Tie::None);
    }
    let mut joined: Vec<Row> = Vec::with_capacity(rows.len());
    for (row, tie) in rows.into_iter().zip(ties) {
        match (joined.last_mut(), tie) {
            (Some(line), Tie::MidWord) => line.join_mid_word(&row.text),
            (Some(line), Tie::Word | Tie::Perhaps) => line.join_word(&row.text),
            _ => joined.push(row),
        }
    }
    joined
}

/// The runs of rows that are quoted alike. Each may have been wrapped at a width of its own.
fn messages(mut rows: &[Row]) -> impl Iterator<Item = &[Row]> {
    std::iter::from_fn(move || {
        let margin = rows.first()?.margin;
        let length = rows.iter().take_while(|row| row.margin == margin || row.is_blank()).count();
        rows.split_off(..length)
    })
}

fn has_two_words(row: &Row) -> bool {
    row.text.trim_ascii().contains([' ', '\t']) && !row.text.contains(super::row::JOINT)
}

fn is_text(row: &Row) -> bool {
    !row.is_blank() && !starts::is_rule(&row.text)
}

/// What the lines seen so far start with. A row that starts the same way is a line too.
#[derive(Default)]
struct Openings(HashSet<u64>);

impl Openings {
    /// A plain word can be anywhere in a line, so it counts only together with the next.
    fn key(text: &str) -> u64 {
        let mut words = text.split_ascii_whitespace();
        let (first, second) = (words.next().unwrap_or(""), words.next().unwrap_or(""));
        let is_plain = first.bytes().all(|byte| byte.is_ascii_alphabetic())
            || !first.contains(char::is_alphabetic)
            || first.starts_with("0x");
        shape::of(first.as_bytes())
            ^ if is_plain { shape::of(second.as_bytes()).rotate_left(1) } else { 0 }
    }

    fn learn(&mut self, row: &Row) {
        self.0.insert(Openings::key(&row.text));
    }

    fn knows(&self, row: &Row) -> bool {
        self.0.contains(&Openings::key(&row.text))
    }
}

/// Whether `next` starts a line whatever its place says.
fn stands_alone(row: &Row, next: &Row) -> bool {
    let is_numbered = starts::is_numbered(&next.text) && !starts::awaits_number(&row.text);
    let is_table = has_columns(row) && has_columns(next) && next.width() >= *WORD_WIDTHS.start();
    let is_labelled =
        starts::is_labelled(&next.text) && !starts::is_retagged(&row.text, &next.text);
    !is_text(row) || !is_text(next) || is_numbered || is_table || is_labelled
}

fn has_columns(row: &Row) -> bool {
    row.text.trim_ascii().contains("   ")
}

fn opens_line(row: &Row, opens: OpensRecord) -> bool {
    starts::is_familiar(&row.text) || opens(&squeezed(&row.text))
}

fn could_be_rest(row: &Row, next: &Row, width: usize) -> bool {
    // A run of blanks at the break was dropped, and rows of a table have such runs.
    let blanks = row
        .text
        .trim_ascii()
        .split(|c| c != ' ')
        .map(str::len)
        .max()
        .unwrap_or(0)
        .clamp(1, WIDEST_GAP);
    let overflows = row.width() + blanks + columns(first_word(&next.text)) > width;
    overflows
        && !next.is_indented()
        && next.margin <= row.margin
        && !row.text.contains(super::row::JOINT)
        && !stands_alone(row, next)
}

fn tie_words(rows: &[Row], is_whole: bool, opens: OpensRecord, ties: &mut [Tie]) {
    if !is_whole && rows.len() <= LEAST_JOINS_IN_PART {
        return;
    }
    let widths = || rows.iter().filter(|row| has_two_words(row)).map(Row::width);
    let widest = widths().max().unwrap_or(0);
    let near_widest = widths().filter(|width| width + RAGGED_COLUMNS > widest).count();
    let is_shown = near_widest >= ROWS_THAT_SHOW_A_WIDTH && widest >= *WORD_WIDTHS.start();
    let width = if is_shown { widest } else { widest.max(USUAL_WIDTH) };

    let mut openings = Openings::default();
    for (index, row) in rows.iter().enumerate() {
        match index.checked_sub(1).filter(|before| could_be_rest(&rows[*before], row, width)) {
            Some(_) => ties[index] = Tie::Perhaps,
            None => openings.learn(row),
        }
    }
    // Open MPI wraps its own help texts, between rules; that says nothing about the file.
    let (mut in_box, mut sure, mut head) = (false, 0, 0);
    for (index, row) in rows.iter().enumerate() {
        in_box ^=
            row.text.bytes().rev().take_while(|byte| *byte == b'-').count() == HELP_RULE_WIDTH;
        if ties[index] == Tie::Perhaps {
            ties[index] = judge(&rows[index - 1], row, &openings, opens);
        }
        match ties[index] {
            Tie::None => {
                openings.learn(row);
                head = index;
            }
            Tie::Word if !in_box || starts::is_familiar(&rows[head].text) => sure += 1,
            _ => {}
        }
    }
    let is_dense = sure >= LEAST_JOINS_IN_PART && sure * SPARSEST_JOINS >= rows.len();
    if !(is_dense || is_whole && sure > 0) {
        ties.fill(Tie::None);
    }
}

/// Decides on a row that would not have fitted after the one before.
fn judge(row: &Row, next: &Row, openings: &Openings, opens: OpensRecord) -> Tie {
    let is_open = row.text.matches('(').count() > row.text.matches(')').count();
    let closes = is_open && next.text.matches(')').count() > next.text.matches('(').count();
    if closes
        || row.text.ends_with(',')
        || starts::ends_in_label(&row.text)
        || starts::dangles(&row.text) && !starts::is_familiar(&next.text)
    {
        return Tie::Word;
    }
    let is_path_list = !has_two_words(row) && next.text.starts_with('/');
    let ends_sentence = last_word(&row.text).ends_with(['.', '!']);
    let is_finished =
        row.text.ends_with("***") || (ends_sentence && !next.text.starts_with(char::is_uppercase));
    if is_path_list || is_finished || openings.knows(next) || opens_line(next, opens) {
        return Tie::None;
    }
    let is_capitalised = is_capitalised(next);
    let names_a_program = first_word(&next.text).ends_with(':');
    if last_word(&row.text).ends_with(':') || !(is_capitalised || names_a_program || ends_sentence)
    {
        Tie::Word
    } else if names_a_program && row.text.contains(": ") && !ends_sentence && !is_capitalised {
        // As in `cannot open shared object` and `file: No such file or directory`.
        if next.text.split(": ").nth(1).is_some_and(|reason| reason.starts_with(char::is_uppercase))
        {
            Tie::Word
        } else {
            Tie::Perhaps
        }
    } else {
        Tie::Perhaps
    }
}

fn is_capitalised(row: &Row) -> bool {
    let mut letters = row.text.chars();
    letters.next().is_some_and(char::is_uppercase) && letters.next().is_some_and(char::is_lowercase)
}

/// A client that wraps after quoting leaves the rest of a line with no quote marks.
fn tie_unquoted_rests(rows: &[Row], opens: OpensRecord, ties: &mut [Tie]) {
    let mut is_rest = false;
    for (pair, tie) in rows.windows(2).zip(ties.iter_mut().skip(1)) {
        let [row, next] = pair else { continue };
        is_rest = (row.margin > 0 || is_rest)
            && next.margin == 0
            && could_be_rest(row, next, USUAL_WIDTH)
            && (starts::dangles(&row.text) || !opens_line(next, opens));
        if is_rest {
            *tie = Tie::Word;
        }
    }
}

/// Some clients also cut a word that is wider than a whole row.
fn tie_cut_words(rows: &[Row], ties: &mut [Tie]) {
    let words = || rows.iter().filter(|row| is_text(row) && !row.text.trim_ascii().contains(' '));
    let is_full = |row: &Row| row.width() == TERMINAL_WIDTH && is_text(row) && !has_two_words(row);
    if words().any(|row| row.width() > TERMINAL_WIDTH)
        || words().filter(|row| is_full(row)).count() < 2
    {
        return;
    }
    for (pair, tie) in rows.windows(2).zip(ties.iter_mut().skip(1)) {
        let [row, next] = pair else { continue };
        if is_full(row)
            && !next.is_indented()
            && next.margin <= row.margin
            && !stands_alone(row, next)
            && !next.text.starts_with('/')
        {
            *tie = Tie::MidWord;
        }
    }
}

/// Blanks at the end count here, since a terminal breaks after any character.
fn full_width(row: &Row) -> usize {
    row.margin + columns(&row.text)
}

/// The width of the terminal that the text was copied from, if its widest rows all end in one column.
fn terminal_width(rows: &[Row], opens: OpensRecord) -> Option<usize> {
    let widest = rows.iter().map(full_width).max().filter(|width| *width >= TERMINAL_WIDTH)?;
    let pairs = || rows.windows(2).map(|pair| (&pair[0], &pair[1]));
    let cut = pairs()
        .filter(|(row, next)| {
            full_width(row) == widest && has_two_words(row) && is_cut(row, next, opens)
        })
        .count();
    let is_ragged = |row: &Row| {
        let is_near = full_width(row) + RAGGED_COLUMNS >= widest;
        full_width(row) < widest && (is_near || ["at", "from"].contains(&last_word(&row.text)))
    };
    let ragged = pairs().filter(|(row, next)| is_ragged(row) && is_cut(row, next, opens)).count();
    let least = if widest == TERMINAL_WIDTH { 1 } else { LEAST_JOINS_IN_PART };
    (cut >= least && cut > ragged).then_some(widest)
}

fn is_cut(row: &Row, next: &Row, opens: OpensRecord) -> bool {
    let is_alike = Openings::key(&row.text) == Openings::key(&next.text);
    let is_new = is_alike || is_capitalised(next) || next.text.starts_with("  ");
    !is_new && !stands_alone(row, next) && !opens_line(next, opens)
}

fn tie_full_rows(rows: &[Row], width: usize, ties: &mut [Tie]) {
    let mut openings = Openings::default();
    for (pair, tie) in rows.windows(2).zip(ties.iter_mut().skip(1)) {
        let [row, next] = pair else { continue };
        let is_known =
            has_two_words(next) && (openings.knows(next) || starts::is_familiar(&next.text));
        if full_width(row) == width && !is_known && !stands_alone(row, next) {
            *tie = Tie::MidWord;
        } else {
            openings.learn(next);
        }
    }
}
