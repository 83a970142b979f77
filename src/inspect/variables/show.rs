//! Writes the values of a frame's arguments and locals.

use super::array::Shape;
use super::object::Object;
use super::scope::Scope;
use crate::evidence::{Frame, Variable};
use crate::inspect::instruction::extend;
use crate::inspect::shown::Shown;
use crate::symbols::{Entry, FrameState, Home, Kind, Storage, Type};

const MOST_SHOWN: usize = 64;
const MOST_MEMBERS: usize = 16;
const LONGEST_STRING: usize = 80;

/// `frames` are the functions of `scope`, innermost first.
pub fn add(scope: Scope, shown: Shown, frames: &mut [Frame]) {
    let with_locals = shown.locals && scope.space().is_own(scope.frame.site);
    if !with_locals && !shown.arguments {
        return;
    }
    for (frame, (function, name)) in frames.iter_mut().zip(scope.functions()) {
        let is_fortran = function.is_fortran();
        let variables = |entries: Vec<Entry>| {
            let objects = entries.iter().filter_map(|it| Object::of(it, &name, is_fortran, scope));
            let variable = |object: Object| Variable {
                name: object.name(),
                value: value(&object, scope, true),
            };
            objects.take(MOST_SHOWN).map(variable).collect()
        };
        let with_locals = with_locals && !super::scope::is_standard(&name);
        if with_locals || shown.arguments {
            frame.arguments = variables(function.parameters());
        }
        if with_locals {
            frame.locals = variables(function.locals(scope.address()));
        }
    }
}

/// `None` if it was optimised away.
fn value(object: &Object, scope: Scope, with_members: bool) -> Option<String> {
    let written = match object.of.kind() {
        _ if object.home == Home::LOST => return None,
        Kind::Array => array(object, scope),
        Kind::Structure if object.is_vector() => {
            Shape::of(object, scope).and_then(|it| Some(format!("vector of {}", it.count()?)))
        }
        Kind::Structure if let Some(pointing) = object.pointing(scope) => {
            match object.is_string() {
                true => pointing.address.and_then(|address| quoted(address, LONGEST_STRING, scope)),
                false => pointing.address.map(|address| format!("{address:#x}")),
            }
        }
        Kind::Structure if with_members => Some(structure(object, scope)),
        Kind::Structure => Some("{…}".into()),
        Kind::Text => match object.home.address().zip(object.of.bytes()) {
            Some((address, length)) => quoted(address, length as usize, scope),
            None => Some("character(*)".into()),
        },
        Kind::Complex if let Some(half @ (4 | 8)) = object.of.bytes().map(|it| it / 2) => {
            let part = |at| Some(float(object.home.plus(at).number(half, &scope)?, half));
            part(0).zip(part(half)).map(|(real, imaginary)| format!("({real}, {imaginary})"))
        }
        _ if object.of.bytes().is_none_or(|bytes| bytes > 8) => Some("…".into()),
        _ => object.number(scope).map(|bits| with_text(bits, &object.of, scope)),
    };
    written.or_else(|| object.home.address().map(|_| "<not readable>".into()))
}

/// A value that fits a register. No memory is read for it.
pub fn number(bits: u64, of: &Type) -> String {
    let bytes = of.bytes().unwrap_or(8);
    let (signed, unsigned) = (extend(bits, bytes, true).cast_signed(), extend(bits, bytes, false));
    match of.kind() {
        Kind::Signed => signed.to_string(),
        Kind::Unsigned => unsigned.to_string(),
        Kind::Boolean if unsigned <= 1 => (unsigned == 1).to_string(),
        Kind::Boolean => unsigned.to_string(),
        Kind::Enumeration => of.enumerator(bits).unwrap_or_else(|| signed.to_string()),
        Kind::Float if matches!(bytes, 4 | 8) => float(bits, bytes),
        _ => format!("{unsigned:#x}"),
    }
}

fn float(bits: u64, bytes: u64) -> String {
    let text = match bytes {
        4 => format!("{:?}", f32::from_bits(bits as u32)),
        _ => format!("{:?}", f64::from_bits(bits)),
    };
    text.strip_suffix(".0").unwrap_or(&text).into()
}

fn with_text(bits: u64, of: &Type, scope: Scope) -> String {
    let is_string = of.kind() == Kind::Pointer
        && of.inner().and_then(|it| it.name()).as_deref() == Some("char");
    match is_string.then(|| quoted(bits, LONGEST_STRING, scope)).flatten() {
        Some(text) => format!("{bits:#x} {text}"),
        None => number(bits, of),
    }
}

/// It ends at a zero byte, or after `length`.
fn quoted(address: u64, length: usize, scope: Scope) -> Option<String> {
    let text = scope.memory().text(address, length.min(LONGEST_STRING))?;
    Some(format!("{text:?}{}", if text.len() >= LONGEST_STRING { "..." } else { "" }))
}

fn array(object: &Object, scope: Scope) -> Option<String> {
    Some(match (object.of.storage(&scope, object.home.address()), Shape::of(object, scope)) {
        (Storage::NotAllocated, _) => "not allocated".into(),
        (Storage::NotAssociated, _) => "not associated".into(),
        (_, None) => "array".into(),
        (_, Some(shape)) if shape.is_of_characters() => {
            quoted(shape.start?, shape.count().map_or(LONGEST_STRING, |it| it as usize), scope)?
        }
        (_, Some(shape)) if object.is_fortran => format!("array({})", shape.extents().join(",")),
        (_, Some(shape)) => format!("array[{}]", shape.extents().join("][")),
    })
}

fn structure(object: &Object, scope: Scope) -> String {
    let members = object.members();
    let shown = members.iter().take(MOST_MEMBERS).map(|(name, _, member)| {
        format!("{name} = {}", value(member, scope, false).as_deref().unwrap_or(Variable::LOST))
    });
    let more = (members.is_empty() || members.len() > MOST_MEMBERS).then(|| "…".into());
    format!("{{{}}}", shown.chain(more).collect::<Vec<_>>().join(", "))
}
