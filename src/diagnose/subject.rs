//! The thread and the frame that a finding points at, from a stack or from a message.

use super::blame::{blamed_frame, principal_thread};
use super::finding::Finding;
use crate::evidence::{Blame, FactName, Frame, Process, StackRef};
use crate::names;
use crate::rules::Scene;

pub fn stack_of(finding: &Finding, scene: &Scene) -> Option<StackRef> {
    let process = finding.process?;
    let thread = finding
        .found
        .thread
        .or_else(|| principal_thread(scene.evidence.processes.get(process)?))?;
    Some(StackRef { process, thread, frame: None })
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

/// The blamed frame, unless a message names a better place.
fn frame_of<'a>(finding: &Finding, scene: &Scene<'a>) -> Option<&'a Frame> {
    let (process, at, frame) = blamed(finding, scene)?;
    process.threads.get(at.thread)?.frames.get(frame).filter(|frame| {
        frame.own && frame.function.is_some() || captured(finding) == Blame::default()
    })
}

/// [`stack_of`] with the frame that [`blame`] describes, if that is in the stack.
pub fn blamed_stack(finding: &Finding, scene: &Scene) -> Option<StackRef> {
    let frame = blamed(finding, scene).map(|(.., at)| at);
    let frame = frame.filter(|_| frame_of(finding, scene).is_some());
    Some(StackRef { frame, ..stack_of(finding, scene)? })
}

fn captured(finding: &Finding) -> Blame {
    let value = |name: &str| finding.found.values.get(name);
    Blame {
        function: value("blame_function").map(|name| function_in(name)),
        file: value("blame_file").cloned(),
        line: value("blame_line").and_then(|line| line.parse().ok()),
        ..Blame::default()
    }
}

pub fn blame(finding: &Finding, scene: &Scene) -> Option<Blame> {
    let captured = captured(finding);
    match frame_of(finding, scene).map(Blame::from) {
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
        None => (captured != Blame::default())
            .then_some(captured)
            .or_else(|| java_caller(finding, scene)),
    }
}

/// A JVM's native stack can end short of the Java code that made the call, which is listed apart.
fn java_caller(finding: &Finding, scene: &Scene) -> Option<Blame> {
    let process = scene.evidence.processes.get(finding.process?)?;
    let java = process.threads.get(1).filter(|_| process.fact(FactName::JvmCrash).is_some())?;
    Some(Blame::from(&java.frames[blamed_frame(&java.frames)?]))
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
