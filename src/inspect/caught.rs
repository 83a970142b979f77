//! Which signal each of a stack's handlers was called for.

use super::space::Space;
use crate::evidence::{Address, Numbering, Sender, Signal, SignalName};
use crate::target::{Access, SignalInfo, StoppedThread};
use crate::unwind::{Caught, Stack, Trap};

/// By the index of the frame that each one interrupted, where it can be told.
pub fn signals(space: &Space, thread: &StoppedThread, stack: &Stack) -> Vec<(usize, Signal)> {
    let mut blocked = thread.blocked_signals;
    let signals = stack.frames.iter().enumerate().filter_map(|(index, frame)| {
        let caught = frame.caught.as_deref()?;
        // A signal is blocked while its handler runs.
        let newly_blocked = blocked.zip(caught.blocked_before).map(|(now, before)| now & !before);
        blocked = caught.blocked_before;
        let handled =
            newly_blocked.filter(|set| set.is_power_of_two()).map(|set| set.ilog2() as i32 + 1);
        Some((index, signal(space, caught, handled)?))
    });
    signals.collect()
}

fn signal(space: &Space, caught: &Caught, handled: Option<i32>) -> Option<Signal> {
    let process = &space.target.process;
    let Caught { code, address, sender_pid, .. } = *caught;
    match (caught.number, caught.trap) {
        (Some(number), _) if handled.is_none_or(|handled| handled == number) => {
            return Some(SignalInfo { number, code, address, sender_pid }.describe(process));
        }
        (_, None) => {
            return Some(
                SignalInfo { number: handled?, ..SignalInfo::default() }.describe(process),
            );
        }
        _ => {}
    }
    // An access that the mapping allows can have failed only because its file has no page there.
    let in_file = address.and_then(|address| space.mapping(address)).is_some_and(|mapping| {
        let is_data =
            |access: Access| access.write || access.read && space.module(mapping.start).is_none();
        mapping.file.is_some() && mapping.access.is_some_and(is_data)
    });
    let numbering = Numbering::of(process.os.as_deref(), process.arch.as_deref());
    let is_bus = handled
        .map_or(in_file, |number| Signal::from_number(number, numbering).name == SignalName::Bus);
    let (name, code) = match caught.trap? {
        Trap::Access if is_bus => ("BUS", Some("BUS_ADRERR")),
        Trap::Access => ("SEGV", None),
        Trap::Alignment => ("BUS", Some("BUS_ADRALN")),
        Trap::Arithmetic => ("FPE", None),
        Trap::Instruction => ("ILL", None),
    };
    let (code, address) = (code.map(Into::into), address.map(Address));
    Some(Signal { code, address, sender: Some(Sender::Kernel), ..Signal::parse(name, numbering)? })
}
