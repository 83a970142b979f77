//! Decides whether two failures are one bug, when their evidence or their diagnoses differ.

use super::calls::Call;
use super::ingredients::{CALLS_COMPARED, Ingredients, UNKNOWN};

/// For failures that the same rules diagnosed, from evidence of differing quality.
pub fn is_one_bug(one: &Ingredients, other: &Ingredients) -> bool {
    let is_one_kind =
        one.family() == other.family() || one.cause == UNKNOWN || other.cause == UNKNOWN;
    is_one_kind && is_one_place(one, other)
}

/// For a failure of a baseline, whose cause other rules may have named.
pub fn is_known(old: &Ingredients, new: &Ingredients) -> bool {
    if old.frames.is_empty() || new.frames.is_empty() {
        return is_one_bug(old, new) || has_one_message(old, new);
    }
    let is_renamed = old.rule == new.rule
        || (old.signal.is_some() && old.signal == new.signal)
        || (old.detail.is_some() && old.detail == new.detail)
        || old.messages.first().is_some_and(|message| new.messages.first() == Some(message));
    is_one_bug(old, new) || (is_renamed && is_one_place(old, new))
}

pub fn details_differ(one: &Ingredients, other: &Ingredients) -> bool {
    differ(&one.detail, &other.detail) || differ(&one.message, &other.message)
}

fn differ<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
    one.is_some() && other.is_some() && one != other
}

fn is_one_place(one: &Ingredients, other: &Ingredients) -> bool {
    if details_differ(one, other) {
        return false;
    }
    // An assertion's message names its function, and so stands for the stack.
    let asserts_in = |message: &Ingredients, stack: &Ingredients| {
        let innermost = stack.frames.first().and_then(|call| call.function.as_deref());
        message.detail.is_some()
            && message.detail == stack.detail
            && message.function.as_deref().zip(innermost).is_some_and(|(a, b)| is_one_name(a, b))
    };
    let (ours, theirs) = (counted(one, other), counted(other, one));
    let has_lines = |calls: &[&Call]| calls.iter().any(|call| call.file.is_some());
    // Without debug information a backtrace shows no inlined calls.
    let is_bare = !has_lines(&ours) || !has_lines(&theirs);
    asserts_in(one, other)
        || asserts_in(other, one)
        || are_one_stack(&ours, &theirs)
        || is_half_of(one, other)
        || is_half_of(other, one)
        || (is_bare && are_one_stack(&physical(&ours), &physical(&theirs)))
}

/// `faulthandler` shows only the Python frames of a crash, and a native backtrace only the others.
fn is_half_of(half: &Ingredients, whole: &Ingredients) -> bool {
    let Some(innermost) = half.frames.first().filter(|_| half.native.is_empty()) else {
        return false;
    };
    if !innermost.is_python() {
        return whole.native.iter().any(|call| is_one_call(call, innermost));
    }
    let python = Vec::from_iter(whole.frames.iter().filter(|call| call.is_python()));
    !whole.native.is_empty() && are_one_stack(&Vec::from_iter(&half.frames), &python)
}

/// A function that either side takes for a library's counts on neither.
fn counted<'a>(ours: &'a Ingredients, theirs: &Ingredients) -> Vec<&'a Call> {
    let is_passed =
        |call: &&Call| call.function.as_ref().is_some_and(|f| theirs.passed.contains(f));
    ours.frames.iter().filter(|call| !is_passed(call)).collect()
}

fn physical<'a>(calls: &[&'a Call]) -> Vec<&'a Call> {
    calls.iter().copied().filter(|call| !call.inlined).collect()
}

/// A backtrace that was cut short agrees with the whole one.
fn are_one_stack(one: &[&Call], other: &[&Call]) -> bool {
    let mut pairs = one.iter().zip(other).take(CALLS_COMPARED);
    let Some((a, b)) = pairs.next() else { return false };
    let is_named = a.function.is_some() && b.function.is_some();
    let is_other_program = a.is_entry()
        && if a.file.is_some() && b.file.is_some() {
            a.file != b.file
        } else {
            differ(&a.module, &b.module)
        };
    is_one_call(a, b)
        && !is_other_program
        && pairs.all(|(a, b)| {
            is_one_call(a, b) || (is_named && (a.function.is_none() || b.function.is_none()))
        })
}

fn is_one_call(one: &Call, other: &Call) -> bool {
    match (&one.function, &other.function) {
        (Some(a), Some(b)) => is_one_name(a, b),
        _ => one.site().is_some() && one.site() == other.site(),
    }
}

/// Some tools leave out a function's class or module.
fn is_one_name(one: &str, other: &str) -> bool {
    let qualifies =
        |long: &str, short: &str| long.strip_suffix(short).is_some_and(|rest| rest.ends_with("::"));
    one == other || qualifies(one, other) || qualifies(other, one)
}

/// A better rule may name another cause or find the words in the line, but the line stays.
fn has_one_message(old: &Ingredients, new: &Ingredients) -> bool {
    let agree = |old: &Option<String>, new| old.is_some() && old == new;
    // That a launcher saw a signal says nothing of which stack it was.
    let have_no_stack = old.frames.is_empty() && new.frames.is_empty();
    !(differ(&old.file, &new.file) || differ(&old.what(), &new.what()) || details_differ(old, new))
        && (agree(&old.message, &new.message)
            || have_no_stack && (agree(&old.line, &new.line) || agree(&old.title, &new.title)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::SignalName;

    /// Names in capitals are Python's.
    fn crash(frames: &str, native: &str) -> Ingredients {
        let call = |name: &str| Call {
            function: Some(name.into()),
            file: name.starts_with(char::is_uppercase).then(|| "run.py".into()),
            ..Call::default()
        };
        let calls = |names: &str| names.split_whitespace().map(call).collect();
        Ingredients {
            cause: "invalid-access".into(),
            signal: Some(SignalName::Segv),
            frames: calls(frames),
            native: calls(native),
            ..Ingredients::default()
        }
    }

    #[test]
    fn a_baseline_without_pythons_frames_knows_the_same_crash_with_them() {
        let in_package = crash("Norm Step", "pairwise_sum reduce");
        assert!(is_known(&crash("pairwise_sum reduce", ""), &in_package));
        assert!(is_known(&crash("Norm Step", ""), &in_package));
        assert!(!is_known(&crash("take_rows", ""), &in_package));
        assert!(is_known(&crash("shift callproc", ""), &crash("shift Step", "shift")));
        assert!(!is_known(&crash("scale callproc", ""), &crash("shift Step", "shift")));
    }

    #[test]
    fn two_cores_that_differ_in_either_language_are_two_bugs() {
        assert!(!is_one_bug(&crash("shift Step", "shift"), &crash("Step", "string_at")));
        assert!(!is_one_bug(&crash("Norm", "reduce"), &crash("Mean", "reduce")));
    }
}
