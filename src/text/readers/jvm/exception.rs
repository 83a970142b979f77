//! Reads Java stack traces, and tells an exception that ended its thread from one that was logged.

use super::frame;
use crate::evidence::{Fact, FactName, Frame};
use crate::text::readers::draft::Draft;
use crate::text::readers::format::{Format, Mark, Reach, Row, starts_with_any};
use crate::text::readers::found::Found;
use crate::text::readers::syntax::{after, between, number_after};

pub const FORMAT: Format = Format {
    literals: &["exception in thread \"", ".java:", ".scala:", "(unknown source)"],
    opens: |text| {
        starts_with_any(text, &[UNCAUGHT, "Caused by: ", "Suppressed: "]) || is_frame(text)
    },
    reach: Reach::Stream,
    read,
};

/// The default handler of uncaught exceptions starts with this.
const UNCAUGHT: &str = "Exception in thread \"";

/// How many lines a message may take before the first frame.
const LONGEST_MESSAGE: usize = 12;

/// The JVM itself prints at most this many frames of one exception.
const MOST_FRAMES: usize = 1024;

fn is_frame(text: &str) -> bool {
    text.starts_with("at ") && (text.ends_with(')') || text.ends_with(']')) && text.contains('(')
}

/// `java.io.IOException: No space left`, wherever it stands in the line.
fn exception(text: &str) -> Option<(&str, &str)> {
    let is_class = |word: &&str| {
        let name = word.trim_end_matches(':');
        name.contains('.')
            && ["Exception", "Error", "Throwable"].iter().any(|end| name.ends_with(end))
    };
    let word = text.split(' ').find(is_class)?;
    Some((word.trim_end_matches(':'), after(text, word)?.trim_start()))
}

fn read(rows: &[&Row], found: &mut Found) {
    let mut at = 0;
    while let Some(row) = rows.get(at) {
        let starts =
            row.is_unread() && (row.text.contains(UNCAUGHT) || exception(&row.text).is_some());
        let rest = &rows[at..];
        let length = if starts { trace_length(rest) } else { 1 };
        if row.text.contains(UNCAUGHT) && starts {
            uncaught(&rest[..length], found);
        } else if length > 1 {
            rest[..length].iter().for_each(|row| row.mark(Mark::Handled));
        }
        at += length;
    }
}

/// How many rows the trace that starts with the first one takes.
fn trace_length(rows: &[&Row]) -> usize {
    let mut length = 1;
    let mut allowed = LONGEST_MESSAGE;
    for (at, row) in rows.iter().enumerate().skip(1) {
        let text = row.text.as_str();
        let is_wrapped = rows[at - 1].text == "at";
        if is_frame(text) || is_wrapped || text == "at" || text.starts_with("... ") {
            (length, allowed) = (at + 1, 1);
        } else if starts_with_any(text, &["Caused by: ", "Suppressed: "]) {
            (length, allowed) = (at + 1, LONGEST_MESSAGE);
        } else if at - length >= allowed
            || text.contains(UNCAUGHT)
            || (length > 1 && allowed == 1 && exception(text).is_some())
        {
            break;
        }
    }
    length
}

/// The stack is that of the innermost cause, completed with the frames that `... 3 more` shares.
fn uncaught(rows: &[&Row], found: &mut Found) {
    let Some(first) = rows.first() else { return };
    let mut draft = Draft::failure(first);
    draft.thread.name = between(&first.text, UNCAUGHT, "\"").map(Into::into);
    draft.process.program = Some("java".into());
    let printed =
        after(&first.text, UNCAUGHT).and_then(|rest| after(rest, "\" ")).unwrap_or_default();
    let plain = printed.split_once(": ").unwrap_or((printed, ""));
    let Some((name, message)) =
        Some(plain).filter(|_| !printed.is_empty()).or_else(|| exception(&rows.get(1)?.text))
    else {
        return;
    };
    let mut fact = Fact::new(FactName::Exception).with("language", "Java").with("type", name);
    fact = fact
        .with_known("message", Some(message).filter(|message| !message.is_empty()))
        .citing(first.citation());
    let (mut frames, mut enclosing): (Vec<Frame>, Vec<Frame>) = Default::default();
    let mut is_suppressed = false;
    for (at, row) in rows.iter().enumerate().skip(1) {
        draft.take(row);
        let text =
            if rows[at - 1].text == "at" { format!("at {}", row.text) } else { row.text.clone() };
        if let Some(cause) = text
            .strip_prefix("Caused by: ")
            .filter(|_| !is_suppressed || row.indent <= first.indent)
        {
            let (name, message) = cause.split_once(": ").unwrap_or((cause, ""));
            fact = fact.with("first_type", name).with("first_message", message);
            fact.evidence.truncate(1);
            fact.evidence.push(row.citation());
            (enclosing, is_suppressed) = (std::mem::take(&mut frames), false);
        } else if text.starts_with("Suppressed: ") || is_suppressed {
            is_suppressed = true;
        } else if let Some(count) = number_after::<usize>(&text, "... ") {
            frames.extend(enclosing.drain(enclosing.len().saturating_sub(count)..));
        } else if let Some(frame) = frame::java(&text, found).filter(|_| frames.len() < MOST_FRAMES)
        {
            frames.push(Frame { log_line: Some(row.number), ..frame });
        }
    }
    draft.stack = frames.into_iter().collect();
    draft.process.facts.push(fact);
    found.add(draft.finish());
}
