//! Reads one of gdb's frames: `0x4005d0 in step (n=3) at grid.c:12`.

use crate::evidence::{Address, Frame};
use crate::text::readers::found::Found;
use crate::text::readers::syntax::{leading_address, numbered_frame, place};

pub const TRAMPOLINE: &str = "<signal handler called>";

pub struct Printed<'t> {
    pub frame: Frame,
    /// What stands between the parentheses.
    pub arguments: &'t str,
    pub is_runtime: bool,
}

/// Whether a line without a number may be the frame at which the process stopped.
pub fn may_start(text: &str) -> bool {
    leading_address(text).is_some_and(|(_, rest)| rest.starts_with("in"))
        || (text.contains('=') && !text.starts_with('[') && arguments_start(text).is_some())
        || text.contains(" () at ")
}

/// Whether `next` is more of the frame that `text` starts.
pub fn continues(text: &str, next: &str) -> bool {
    if ends_in_location(text) {
        return false;
    }
    if matches!(next.split(' ').next(), Some("at" | "from")) {
        return true;
    }
    let is_closed = text.ends_with(')') && arguments_start(text).is_some();
    let is_note = text.ends_with(TRAMPOLINE) || text.ends_with("from gdb>");
    !is_closed && !is_note && !next.is_empty()
}

fn ends_in_location(text: &str) -> bool {
    match text.rsplit_once(' ') {
        Some((before, _)) if before.ends_with(" from") => true,
        Some((before, last)) => place(last).is_some() && before.contains(") at"),
        None => false,
    }
}

/// The frames of a line in which several were run together.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let expected = numbered_frame(text).map_or(Some(0), |(number, _)| number.checked_add(1));
        let is_next = |at: &usize| {
            let (before, next) = text.split_at(*at);
            before.ends_with(' ') && numbered_frame(next).map(|(number, _)| number) == expected
        };
        let Some(at) = memchr::memchr_iter(b'#', text.as_bytes()).find(is_next) else {
            return Some(text);
        };
        rest = text.get(at..);
        text.get(..at).map(str::trim_end)
    })
}

/// Where the ` (` of the arguments stands. A name may hold parentheses of its own, but the
/// arguments are either `name=…` or empty and last.
fn arguments_start(text: &str) -> Option<usize> {
    memchr::memchr_iter(b'(', text.as_bytes()).filter_map(|at| at.checked_sub(1)).find(|at| {
        let Some(rest) = text.get(*at..).and_then(|rest| rest.strip_prefix(" (")) else {
            return false;
        };
        let rest = rest.trim_start();
        if let Some(rest) = rest.strip_prefix(')').or_else(|| rest.strip_prefix("...)")) {
            return rest.is_empty() || rest.starts_with(" at") || rest.starts_with(" from");
        }
        let name = rest.trim_start_matches(|c: char| c.is_alphanumeric() || "_@#$.".contains(c));
        name.starts_with('=') && name.len() < rest.len()
    })
}

pub fn parse<'t>(text: &'t str, found: &mut Found) -> Option<Printed<'t>> {
    let mut frame = Frame::default();
    if text.starts_with(TRAMPOLINE) {
        frame.function = found.name(TRAMPOLINE);
        return Some(Printed { frame, arguments: "", is_runtime: true });
    }
    let (pc, text) = match leading_address(text) {
        Some((pc, rest)) => (Some(pc), rest.strip_prefix("in ")?),
        None => (None, text),
    };
    frame.pc = pc;
    let Some(start) = arguments_start(text) else {
        // A frame that was cut short still has its name.
        pc?;
        frame.function = found.function(text.split(" (").next().unwrap_or(text));
        return Some(Printed { is_runtime: found.is_runtime(&frame), frame, arguments: "" });
    };
    let (function, rest) = (text.get(..start)?, text.get(start + " (".len()..)?);
    frame.function = found.function(function);
    let mut arguments = rest.strip_suffix(')').unwrap_or(rest);
    if let Some((inside, path)) =
        rest.rsplit_once(") from ").filter(|(_, path)| !path.contains('='))
    {
        frame.module = found.name(path.split(' ').next().unwrap_or(path));
        arguments = inside;
    } else if let Some((inside, at)) = rest.rsplit_once(") at ") {
        arguments = inside;
        match place(at.split(' ').next().unwrap_or(at)) {
            Some(place) => found.locate(&mut frame, Some(place)),
            None if at.contains(' ') => found.locate(&mut frame, place(&at.replace(' ', ""))),
            // With separate debug information that lacks lines, gdb names the library here.
            None if at.contains(".so") => frame.module = found.name(at),
            None => {}
        }
    }
    // gdb leaves out the address only where it has a source line.
    let is_runtime = found.is_runtime(&frame);
    (pc.is_some() || frame.file.is_some()).then_some(Printed { frame, arguments, is_runtime })
}

impl<'t> Printed<'t> {
    /// Names and values. `p=p@entry=0x0` has the value `0x0`.
    pub fn each_argument(&self) -> impl Iterator<Item = (&'t str, &'t str)> {
        self.arguments.trim_start().split(", ").filter_map(|argument| {
            let (name, value) = argument.split_once('=')?;
            let entry = value.strip_prefix(name).and_then(|value| value.strip_prefix("@entry="));
            let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            is_name.then_some((name, entry.unwrap_or(value)))
        })
    }

    /// The pointer and symbol of the first argument with one of these names.
    pub fn pointer(&self, names: &[&str]) -> Option<(Address, Option<&'t str>)> {
        let named = self.each_argument().filter(|(name, _)| names.contains(name));
        let (address, rest) = named.filter_map(|(_, value)| leading_address(value)).next()?;
        Some((address, rest.strip_prefix('<').and_then(|symbol| symbol.strip_suffix('>'))))
    }
}
