//! Reads Memcheck's invalid accesses, and the stack with which valgrind reports a fatal signal.

use std::collections::BTreeMap;

use super::draft::Draft;
use super::format::{Format, Reach, Row, contains_any, starts_with_any};
use super::found::Found;
use super::signals;
use super::syntax::{
    address_after, after, between, leading_address, leading_number, number_after, place,
};
use crate::evidence::{Address, Fact, FactName, Frame, Numbering};
use crate::words::first_word;

pub const FORMAT: Format = Format {
    literals: &[
        "invalid read of size",
        "invalid write of size",
        "invalid free() / delete",
        "process terminating with default",
    ],
    opens: |text| labelled(text).is_some(),
    reach: Reach::Stream,
    read,
};

/// `==123== text`.
fn labelled(text: &str) -> Option<(u32, &str)> {
    let (pid, rest) = leading_number(text.strip_prefix("==")?)?;
    Some((pid, rest.strip_prefix("==")?.trim_start()))
}

/// An invalid access, or the end of the process.
struct Event {
    draft: Draft,
    fact: Option<Fact>,
}

impl Event {
    fn only_reads(&self) -> bool {
        self.fact.iter().any(|fact| fact.text("access") == Some("read"))
    }

    /// A stray read damages nothing, so it explains a fatal fault only in the same function.
    fn explains(&self, end: &Draft) -> bool {
        let top = |draft: &Draft| draft.stack.innermost().first().map(Frame::label);
        !has_failed(end) || !self.only_reads() || top(&self.draft) == top(end)
    }
}

fn has_failed(end: &Draft) -> bool {
    end.process.signal.iter().any(|signal| signal.is_failure())
}

#[derive(Default)]
struct Run {
    program: Option<String>,
    /// The first invalid write or free, else the first invalid read: later ones may follow from it.
    error: Option<Event>,
    end: Option<Draft>,
    current: Option<Event>,
    /// The key under which the caller in the coming history stack is kept.
    history: Option<&'static str>,
    in_stack: bool,
    overflow: Option<Fact>,
}

fn read(rows: &[&Row], found: &mut Found) {
    let mut runs: BTreeMap<Option<u32>, Run> = BTreeMap::new();
    for (at, row) in rows.iter().enumerate() {
        let (pid, text) = match labelled(&row.text) {
            Some((pid, text)) => (Some(pid), text),
            None if row.pid.is_some() => (row.pid, row.text.as_str()),
            None => continue,
        };
        let mut text = text.to_string();
        if starts_with_any(&text, &["at 0x", "by 0x", "Address 0x"]) && row.pid.is_none() {
            let rest = rows.iter().skip(at + 1).take(4);
            for next in rest.take_while(|next| labelled(&next.text).is_none()) {
                if !text.ends_with([')', 'd']) {
                    text = format!("{text} {}", next.text);
                }
            }
        }
        runs.entry(pid).or_default().line(row, &text, found);
    }
    for (pid, run) in runs {
        run.finish(pid, found);
    }
}

impl Run {
    fn line(&mut self, row: &Row, text: &str, found: &mut Found) {
        if let Some(rest) = text.strip_prefix("at ").or_else(|| text.strip_prefix("by ")) {
            if let Some(frame) = frame(rest, found) {
                self.frame(row, frame, text.starts_with("at "), found);
            }
        } else if let Some(command) = text.strip_prefix("Command: ") {
            self.program = Some(first_word(command).into());
        } else if starts_with_any(text, &["Invalid read of", "Invalid write of", "Invalid free()"])
        {
            let access = first_word(&text["Invalid ".len()..]).trim_end_matches("()");
            let fact =
                Fact::new(FactName::ValgrindError).with("access", access).citing(row.citation());
            let fact = fact.with_known("size", number_after::<u64>(text, " size "));
            let kind = if access == "free" { "bad-free" } else { "wild" };
            self.open(Event { draft: Draft::failure(row), fact: Some(fact.with("kind", kind)) });
        } else if text.starts_with("Process terminating with default action") {
            let mut draft = Draft::failure(row);
            let name = between(text, "(", ")").unwrap_or_default();
            draft.process.signal =
                signals::named(name, number_after(text, "signal "), Numbering::Linux);
            self.open(Event { draft, fact: None });
        } else if text.starts_with("Stack overflow in thread") {
            let address = address_after(text, " stack to ");
            self.overflow = Some(signals::stack_edge(address).citing(row.citation()));
        } else {
            self.detail(row, text);
        }
    }

    fn frame(&mut self, row: &Row, frame: Frame, is_first: bool, found: &mut Found) {
        let Some(event) = &mut self.current else { return };
        if is_first && !event.draft.stack.is_empty() {
            self.in_stack = false;
        }
        if self.in_stack {
            event.draft.push(row, frame);
        } else if !is_first
            && let Some(caller) = found.caller(&frame)
            && let Some((key, fact)) = self.history.take().zip(event.fact.as_mut())
        {
            fact.set(key, caller);
        }
    }

    fn detail(&mut self, row: &Row, text: &str) {
        let Some(Event { draft, fact }) = &mut self.current else { return };
        if let Some(signal) = draft.process.signal.as_mut().filter(|_| draft.stack.is_empty()) {
            signal.code = signal.code.take().or(signals::code_in(signal, text));
            signal.address = signal.address.or(address_after(text, " at address "));
            draft.cite(row);
        } else if let Some(fact) = fact.as_mut().filter(|_| text.starts_with("Address 0x")) {
            let location = after(text, " is ").unwrap_or_default();
            let is_freed = location.ends_with(" free'd") && !location.starts_with("not ");
            let is_null = address_after(text, "Address ").is_some_and(Address::is_near_null);
            let kind = match fact.text("access") {
                Some("free") if is_freed => "double-free",
                Some("free") => "bad-free",
                _ if is_freed => "use-after-free",
                _ if contains_any(location, &[" after a block", " before a block"]) => "overrun",
                _ if location.contains(" inside a block") => "overrun",
                _ if is_null => "null",
                _ => "wild",
            };
            fact.set("kind", kind);
            fact.set("location", location);
            fact.evidence.push(row.citation());
            draft.cite(row);
            self.history = Some(if is_freed { "freed_in" } else { "allocated_in" });
        } else if text.starts_with("Block was alloc'd") {
            self.history = Some("allocated_in");
        } else if !draft.stack.is_empty() && !text.starts_with("Thread ") {
            self.close();
        }
    }

    fn open(&mut self, event: Event) {
        self.close();
        (self.current, self.in_stack, self.history) = (Some(event), true, None);
    }

    fn close(&mut self) {
        let Some(event) = self.current.take() else { return };
        if event.fact.is_none() {
            self.end = Some(event.draft);
        } else if self.error.as_ref().is_none_or(|first| first.only_reads() && !event.only_reads())
        {
            self.error = Some(event);
        }
    }

    /// The process is shown at its first error, since what ended it came later.
    fn finish(mut self, pid: Option<u32>, found: &mut Found) {
        self.close();
        let mut draft = match (self.error, self.end) {
            (Some(error), end) if end.iter().all(|end| error.explains(end)) => {
                let Event { mut draft, fact } = error;
                if let Some(end) = end.map(Draft::finish) {
                    draft.process.signal = end.signal.filter(|signal| signal.is_failure());
                    draft.process.evidence.extend(end.evidence);
                    let spans = draft.process.span.zip(end.span);
                    draft.process.span = spans.map(|((first, _), (_, last))| (first, last));
                }
                draft.process.facts.extend(fact);
                draft
            }
            (_, Some(mut end)) => {
                end.thread.crashed = has_failed(&end);
                end.process.facts.extend(self.overflow);
                end
            }
            _ => return,
        };
        (draft.process.pid, draft.process.program) = (pid, self.program);
        found.add(draft.finish());
    }
}

/// `0x1091F9: step(int) (grid.c:5)` or `0x484417B: free (in /usr/lib/preload.so)`.
fn frame(text: &str, found: &mut Found) -> Option<Frame> {
    let (pc, rest) = leading_address(text)?;
    let text = rest.strip_prefix(':')?.trim_start();
    let parts = text.strip_suffix(')').and_then(|text| text.rsplit_once(" ("));
    let (function, inside) = parts.unwrap_or((text, ""));
    let module = inside.strip_prefix("in ").and_then(|path| found.name(path));
    Some(Frame { pc: Some(pc), module, ..found.frame(function, place(inside)) })
}
