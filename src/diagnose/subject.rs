//! The thread and the frame that a finding points at, from a stack or from a message.

use super::blame::{blamed_frame, principal_thread};
use super::finding::Finding;
use crate::evidence::{Blame, Frame, Process, StackRef};
use crate::names;
use crate::rules::Scene;

pub fn stack_of(finding: &Finding, scene: &Scene) -> Option<StackRef> {
    let process = finding.process?;
    let thread = finding
        .found
        .thread
        .or_else(|| principal_thread(scene.evidence.processes.get(process)?))?;
    Some(StackRef { process, thread })
}

pub fn blamed<'a>(finding: &Finding, scene: &Scene<'a>) -> Option<(&'a Process, StackRef, usize)> {
    let at = stack_of(finding, scene)?;
    let process = scene.evidence.processes.get(at.process)?;
    // The ranks that wait for a missing one are not to blame.
    let is_bystander = finding
        .ranks
        .first()
        .zip(process.rank)
        .is_some_and(|(_, rank)| !finding.ranks.contains(&rank));
    let frame =
        finding.found.blamed.or_else(|| blamed_frame(&process.threads.get(at.thread)?.frames));
    Some((process, at, frame.filter(|_| !is_bystander)?))
}

fn frame_of<'a>(finding: &Finding, scene: &Scene<'a>) -> Option<&'a Frame> {
    let (process, at, frame) = blamed(finding, scene)?;
    process.threads.get(at.thread)?.frames.get(frame)
}

pub fn blame(finding: &Finding, scene: &Scene) -> Option<Blame> {
    let value = |name: &str| finding.found.values.get(name);
    let captured = Blame {
        function: value("blame_function").map(|name| function_in(name)),
        file: value("blame_file").cloned(),
        line: value("blame_line").and_then(|line| line.parse().ok()),
        ..Blame::default()
    };
    let from_stack = frame_of(finding, scene)
        .filter(|frame| frame.own && frame.function.is_some() || captured == Blame::default());
    match from_stack.map(Blame::from) {
        Some(blame)
            if blame.file.is_none()
                && captured
                    .function
                    .as_ref()
                    .is_none_or(|name| Some(name) == blame.function.as_ref()) =>
        {
            Some(Blame { file: captured.file, line: captured.line, ..blame })
        }
        Some(blame) => Some(blame),
        None => (captured != Blame::default()).then_some(captured),
    }
}

/// An assertion gives a C++ function's whole signature: `double mesh::Cell::volume(int) const`.
fn function_in(signature: &str) -> String {
    let signature = signature.split(" [with ").next().unwrap_or(signature);
    let name = names::without_templates(names::without_parameters(signature), "");
    let name = if name.contains("operator") {
        &name
    } else {
        name.rsplit([' ', '*', '&']).next().unwrap_or(&name)
    };
    names::demangle(name)
}
