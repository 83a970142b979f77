//! Reads lldb sessions.

use super::draft::Draft;
use super::format::{Format, Mark, Reach, Row, starts_with_any, unwrapped};
use super::found::Found;
use super::heading::Heading;
use super::syntax::{
    address_after, after, between, leading_address, leading_number, number_after, place,
};
use super::{platform, signals};
use crate::evidence::{Fact, FactName, Frame, LockWait, Process, Signal, SignalName, Thread};

pub const FORMAT: Format = Format {
    literals: &["(lldb) ", "frame #", "stop reason = "],
    opens,
    reach: Reach::Stream,
    read,
};

fn opens(text: &str) -> bool {
    let text = text.strip_prefix("* ").unwrap_or(text);
    starts_with_any(text, &["(lldb)", "frame #", "thread #", "Target 0: ", "-> "])
        || text.strip_prefix("Process ").and_then(leading_number::<u32>).is_some()
}

#[derive(Default)]
struct Session {
    /// What is known of the process before its first thread.
    known: Process,
    report: Option<Draft>,
    /// lldb's numbers of the threads in `report`, the current one last.
    numbers: Vec<u32>,
}

fn read(rows: &[&Row], found: &mut Found) {
    let mut session = Session::default();
    let mut after_frame = false;
    for (at, row) in rows.iter().enumerate().filter(|(_, row)| row.is_unread()) {
        let text = row.text.strip_prefix("* ").unwrap_or(&row.text);
        // Source lines start with their number.
        let ends_record = |next: &str| {
            opens(next)
                || leading_number::<u32>(next).is_some_and(|(_, rest)| rest.starts_with(' '))
        };
        if text.starts_with("thread #") {
            session.thread(row, &unwrapped(rows, at, ends_record), found);
        } else if text.starts_with("frame #") {
            let is_whole = text.rsplit_once(" at ").is_some_and(|(_, at)| place(at).is_some());
            let whole = if is_whole { row.text.clone() } else { unwrapped(rows, at, ends_record) };
            after_frame |= session.frame(row, &whole, found);
        } else if after_frame && (text.starts_with("-> ") || leading_number::<u32>(text).is_some())
        {
            row.mark(Mark::Listing);
        } else {
            after_frame &= !opens(text) || text.starts_with("(lldb)");
            session.notice(text, found);
        }
    }
    session.close(found);
}

impl Session {
    fn notice(&mut self, text: &str, found: &mut Found) {
        let loads = ["Current executable set to", "Executable module set to", "Core file '"];
        if starts_with_any(text, &loads) {
            self.close(found);
            if !text.starts_with("Core") {
                self.known.program = text.split(['\'', '"']).nth(1).map(Into::into);
            }
            platform::learn(&mut self.known, after(text, " (").unwrap_or_default());
        } else if let Some(triple) = text.strip_prefix("Architecture set to") {
            platform::learn(&mut self.known, triple);
        } else if text.starts_with("Process ") && text.ends_with(" stopped") {
            self.close(found);
            self.known.pid = number_after(text, "Process ");
        } else if let Some(heading) = Heading::parse(text) {
            self.close(found);
            heading.name(&mut self.known);
        }
    }

    /// `* thread #1, tid = 0x1f, name = 'solver', stop reason = signal SIGSEGV: …`
    fn thread(&mut self, row: &Row, text: &str, found: &mut Found) {
        let Some(number) = number_after(text, "thread #") else { return };
        let draft = self.report.get_or_insert_with(|| {
            let mut draft = Draft::open(row);
            let Process { pid, rank, host, program, arch, os, .. } = self.known.clone();
            let (rank, host) = (rank.or(row.rank), host.or(row.host.clone()));
            draft.process = Process { pid, rank, host, program, arch, os, ..draft.process };
            draft
        });
        let id = between(text, "tid = ", ",");
        let id = id.and_then(|id| leading_address(id).map(|(id, _)| id.0).or(id.parse().ok()));
        let name = between(text, "name = '", "'").and_then(|name| found.name(name));
        let mut thread = Thread { id, name: name.as_deref().map(Into::into), ..Thread::default() };
        draft.next_thread(Thread::default());
        self.numbers.truncate(draft.process.threads.len());
        // A thread that is shown again replaces what was known of it.
        if let Some(at) = self.numbers.iter().position(|known| *known == number) {
            self.numbers.swap_remove(at);
            thread.crashed = draft.process.threads.swap_remove(at).crashed;
        }
        self.numbers.push(number);
        let signal =
            after(text, "stop reason = ").and_then(|reason| signal(reason, &draft.process));
        if draft.process.signal.is_none() && signal.is_some() {
            thread.crashed = signal.as_ref().is_some_and(Signal::is_failure);
            draft.process.signal = signal;
            draft.cite(row);
        }
        draft.thread = thread;
    }

    fn frame(&mut self, row: &Row, text: &str, found: &mut Found) -> bool {
        let Some((number, frame, arguments)) = frame(text, found) else { return false };
        let draft = self.report.get_or_insert_with(|| Draft::open(row));
        // `up` and `frame select` print a frame that is already known.
        let Some(gap) = number.checked_sub(draft.stack.depth()) else { return true };
        let function = frame.function.as_deref().unwrap_or_default();
        if function.contains("mutex_lock") && draft.thread.waits_for.is_none() {
            let address = address_after(arguments, "mutex=0x");
            draft.thread.waits_for = address
                .map(|address| LockWait { address: Some(address), ..LockWait::default() }.into());
        }
        let is_unexplained =
            |signal: &Signal| signal.name == SignalName::Segv && signal.address.is_none();
        if number == 0
            && draft.thread.crashed
            && draft.process.signal.as_ref().is_some_and(is_unexplained)
            && address_after(arguments, "this=0x").is_some_and(|this| this.is_near_null())
        {
            let fact =
                Fact::new(FactName::NullArgument).with("name", "this").with("function", function);
            draft.process.facts = vec![fact.citing(row.citation())];
        }
        draft.stack.skip(gap);
        draft.push(row, frame);
        true
    }

    fn close(&mut self, found: &mut Found) {
        self.numbers.clear();
        found.add_named(self.report.take().map(Draft::finish));
    }
}

fn signal(reason: &str, process: &Process) -> Option<Signal> {
    let address =
        ["address=", "fault address:"].iter().find_map(|mark| address_after(reason, mark));
    let Some(rest) = reason.strip_prefix("signal ") else {
        return signals::from_mach(reason).map(|signal| Signal { address, ..signal });
    };
    let signal = Signal::parse(rest.split([':', ' ']).next()?, platform::numbering(process))?;
    let code = signals::code_in(&signal, rest);
    Some(Signal { code, address, ..signal }).filter(|signal| !signals::only_pauses(signal))
}

/// ``frame #2: 0x5f1a35 solver`host [inlined] step(n=3) at grid.c:12:3 [opt]``, or without debug
/// information ``solver`step + 26``: its number, the frame and its arguments.
fn frame<'t>(text: &'t str, found: &mut Found) -> Option<(u64, Frame, &'t str)> {
    let (number, rest) = leading_number(after(text, "frame #")?)?;
    let (pc, rest) = leading_address(rest.strip_prefix(": ")?)?;
    let mut frame = Frame { pc: Some(pc), ..Frame::default() };
    let Some((module, mut name)) = rest.split_once('`') else {
        frame.module = found.name(rest.split(' ').next().unwrap_or_default());
        return Some((number, frame, ""));
    };
    frame.module = found.name(module);
    frame.inlined = name.contains("[inlined]");
    if let Some((before, at)) = name.rsplit_once(" at ")
        && let Some(place) = place(at.split(' ').next().unwrap_or(at))
    {
        found.locate(&mut frame, Some(place));
        name = before;
    }
    name = after(name, " [inlined] ").unwrap_or(name);
    name = name
        .rsplit_once(" + ")
        .filter(|(_, offset)| leading_number::<u64>(offset).is_some())
        .map_or(name, |(name, _)| name);
    // Values may hold any text, so the arguments start at the last `(` before the first `=`.
    let value = name.match_indices('=').map(|(at, _)| at).find(|at| {
        name[..*at].ends_with(|c: char| c.is_alphanumeric() || c == '_')
            && !name[..*at].ends_with("operator")
    });
    let start = value.and_then(|value| name[..value].rfind('('));
    let (name, arguments) = start.map_or((name, ""), |start| name.split_at(start));
    if !name.starts_with("___lldb_unnamed_symbol") {
        frame.function = found.function(name.trim_start_matches("::"));
    }
    Some((number, frame, arguments))
}
