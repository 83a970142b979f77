//! Follows an instruction's operand back through the code, to the variables that it was made from.

use super::array::Shape;
use super::object::Object;
use super::scope::{Scope, is_standard};
use super::show;
use crate::inspect::instruction::{Operand, Operator, Source, extend};
use crate::symbols::{FrameState, Held, Home, Kind};

/// Members of the C++ library's containers and pointers that give the address of what they hold.
const ACCESSORS: [&str; 8] = [
    "::operator[]",
    "::operator->",
    "::operator*",
    "::get",
    "::data",
    "::front",
    "::begin",
    "::c_str",
];
const LONGEST_CHAIN: usize = 12;

/// An operand as one step of a frame's code reads it, on the way back from where the trace began.
#[derive(Clone)]
pub struct Trace<'a> {
    pub scope: Scope<'a>,
    operand: Operand,
    at: usize,
    /// Its value, where the later code shows it.
    known: Option<u64>,
    link: Link,
}

/// How a value bears on the operand at which the trace began.
#[derive(Clone, Copy)]
struct Link {
    /// The constants that were added to it.
    offset: u64,
    /// Nothing else was done to it.
    is_whole: bool,
    /// It was not multiplied or combined, so it can be the base of an address.
    is_base: bool,
}

/// A value on the way that the source has a name for.
#[derive(Clone)]
pub struct Lead<'a> {
    pub named: Named,
    pub bits: Option<u64>,
    from: Trace<'a>,
}

#[derive(Clone)]
pub enum Named {
    Value(Object),
    Address(Object),
    /// Of a call of this function.
    Result(String),
}

impl Link {
    const SAME: Link = Link { offset: 0, is_whole: true, is_base: true };
}

impl<'a> Trace<'a> {
    /// From the instruction at which `scope` stands.
    pub fn new(scope: Scope<'a>, operand: &Operand, known: Option<u64>) -> Option<Self> {
        Some(Trace {
            scope,
            operand: operand.clone(),
            at: scope.code()?.1,
            known,
            link: Link::SAME,
        })
    }

    pub fn bits(&self) -> Option<u64> {
        self.known.or_else(|| self.scope.value(&self.operand, self.at))
    }

    /// The nearest named value on each way back.
    pub fn leads(&self) -> Vec<Lead<'a>> {
        let Some(scope) = self.scope.deeper() else { return Vec::new() };
        let this = Trace { scope, known: self.bits(), ..self.clone() };
        let named = match &this.operand {
            Operand::Returned(target) => return this.result(target).unwrap_or_default(),
            Operand::Register(number) => this.held(*number),
            Operand::Memory(address, _) => this.loaded(address),
            Operand::Constant(_) | Operand::Operation(..) => this.as_address(),
        };
        let mut leads = match named {
            Some(lead) => vec![lead],
            None => this.earlier().iter().flat_map(Trace::leads).collect(),
        };
        if leads.is_empty() && matches!(this.operand, Operand::Register(_)) {
            leads.extend(this.as_address());
        }
        leads
    }

    fn of(&self, operand: &Operand, known: Option<u64>, link: Link) -> Trace<'a> {
        Trace { operand: operand.clone(), known, link, ..*self }
    }

    fn lead(&self, named: Named, bits: Option<u64>) -> Lead<'a> {
        Lead { named, bits, from: self.clone() }
    }

    /// What the operand was made from.
    fn earlier(&self) -> Vec<Trace<'a>> {
        let Operand::Operation(operator, inputs) = &self.operand else {
            return Vec::from_iter(self.source());
        };
        let (link, changed) = (self.link, Link { is_whole: false, ..self.link });
        let is_constant = |input: &Operand| matches!(input, Operand::Constant(_));
        let summand = |one: &Operand, other: &Operand| {
            let rest = || Some(self.known?.wrapping_sub(self.scope.value(other, self.at)?));
            let known = self.scope.value(one, self.at).or_else(rest);
            match other {
                Operand::Constant(it) => {
                    self.of(one, known, Link { offset: link.offset.wrapping_add(*it), ..link })
                }
                _ => self.of(one, known, changed),
            }
        };
        match (operator, &inputs[..]) {
            (Operator::Add, [a, b]) => vec![summand(a, b), summand(b, a)],
            (Operator::Extend { .. }, [a]) => vec![self.of(a, self.known, link)],
            _ => {
                let varying = || inputs.iter().filter(|input| !is_constant(input));
                let is_base =
                    link.is_base && *operator == Operator::Other && varying().count() == 1;
                varying().map(|input| self.of(input, None, Link { is_base, ..changed })).collect()
            }
        }
    }

    /// Where a register or a place in the frame got its value.
    fn source(&self) -> Option<Trace<'a>> {
        let (flow, _) = self.scope.code().filter(|(flow, _)| flow.follows(&self.operand))?;
        let (source, drifts) = match (flow.source(&self.operand, self.at)?, &self.operand) {
            // A variable may have had the register only just after it was set.
            (Source::Step { at, drifts: true, .. }, Operand::Register(_)) if at + 1 != self.at => {
                (Trace { at: at + 1, ..self.clone() }, true)
            }
            (Source::Caller { drifts }, Operand::Register(_)) if self.at != 0 => {
                (Trace { at: 0, ..self.clone() }, drifts)
            }
            (Source::Step { at, value, drifts }, _) => {
                (Trace { operand: value, at, ..*self }, drifts)
            }
            (Source::Caller { drifts }, Operand::Register(it))
                if self.scope.convention().passes_in(*it) =>
            {
                let caller = Trace::new(self.scope.caller()?, &self.operand, self.known)?;
                (Trace { link: self.link, ..caller }, drifts)
            }
            _ => return None,
        };
        let link = Link { is_whole: false, ..self.link };
        Some(if drifts { Trace { known: None, link, ..source } } else { source })
    }

    /// The variable that a register holds.
    fn held(&self, register: u16) -> Option<Lead<'a>> {
        let (scope, (flow, _)) = (self.scope, self.scope.code()?);
        let address = flow.steps.get(self.at)?.address.wrapping_sub(scope.bias());
        let variables = (register != scope.convention().frame[0]).then(|| scope.variables())?;
        variables.iter().find_map(|variable| {
            let held = variable.entry.held_in(register, address)?;
            // If it is still there, and the register's old value is lost, it has changed since.
            let is_stale = variable.entry.held_in(register, scope.address()).is_some();
            Some(match held {
                Held::Address => {
                    let bits = self.known.or(variable.object.home.address().filter(|_| !is_stale));
                    let home = bits.map_or(Home::LOST, Home::Memory);
                    self.lead(Named::Address(variable.object.at(home)), bits)
                }
                Held::Part(offset) => {
                    let part = variable.object.part(offset, scope)?;
                    let bits = self.known.or(own_bits(&part, scope).filter(|_| !is_stale));
                    self.lead(Named::Value(part), bits)
                }
            })
        })
    }

    fn loaded(&self, address: &Operand) -> Option<Lead<'a>> {
        let object = self.of(address, None, Link::SAME).place()?;
        let own = own_bits(&object, self.scope);
        Some(self.lead(Named::Value(object), self.known.or(own)))
    }

    /// The variable that starts at the operand's value, or the structure that holds it.
    fn as_address(&self) -> Option<Lead<'a>> {
        let frame = self.scope.convention().frame.map(Operand::Register);
        let address = self.known.filter(|_| self.link.is_base && !frame.contains(&self.operand))?;
        let (object, offset) = self.variable_at(address)?;
        let is_meant = offset == 0 || object.of.kind() == Kind::Structure;
        let link = Link { offset: self.link.offset.wrapping_add(offset), ..self.link };
        is_meant.then(|| {
            Trace { link, ..self.clone() }.lead(Named::Address(object), Some(address - offset))
        })
    }

    /// The local or global that `address` lies in, and how far into it.
    fn variable_at(&self, address: u64) -> Option<(Object, u64)> {
        let scope = self.scope;
        let holding = |object: &Object| {
            let offset = address.checked_sub(object.home.address()?)?;
            (offset < object.bytes(scope)?).then(|| (object.clone(), offset))
        };
        scope.space().mapping(address)?;
        scope.variables().iter().find_map(|variable| holding(&variable.object)).or_else(|| {
            let (function, name) = scope.own_functions().pop()?;
            let (binary, linked) = scope
                .space()
                .locate(address)
                .filter(|_| scope.space().is_own(address))
                // A module's zeroed data lies past the mappings of its file.
                .or_else(|| Some((scope.binary()?, address.wrapping_sub(scope.bias()))))?;
            let (start, entry) = binary.global(linked, &function)?;
            let object = Object::of(&entry, &name, function.is_fortran(), scope)?;
            holding(&object.at(Home::Memory(address.wrapping_sub(linked).wrapping_add(start))))
        })
    }

    /// The object whose address the operand is.
    fn place(&self) -> Option<Object> {
        let address = self.bits();
        match address.and_then(|address| self.variable_at(address)) {
            Some((object, offset)) => object.part(offset, self.scope),
            None => self.leads().iter().filter(|it| it.is_base()).find_map(|it| it.reach(address)),
        }
    }

    fn result(&self, target: &Operand) -> Option<Vec<Lead<'a>>> {
        let (scope, space) = (self.scope, self.scope.space());
        let Operand::Constant(target) = target else { return None };
        let name = space.callee_name(*target)?;
        if !is_standard(&name) {
            return Some(vec![self.lead(Named::Result(name), self.known)]);
        }
        let accessor = ACCESSORS.iter().position(|accessor| name.ends_with(accessor))?;
        let [this, index] = [0, 1].map(|it| Operand::Register(scope.convention().arguments[it]));
        let holder = self.of(&this, None, Link::SAME).place();
        let mut leads = Vec::new();
        let mut link = self.link;
        if accessor == 0 {
            let index = self.of(&index, None, Link { is_base: false, is_whole: false, ..link });
            let size = holder.as_ref().and_then(|it| it.pointing(scope)?.target?.bytes());
            match index.bits().zip(size) {
                Some((index, size)) => {
                    link.offset = link.offset.wrapping_add(index.wrapping_mul(size))
                }
                None => link.is_whole = false,
            }
            leads = index.leads();
        }
        leads.extend(holder.and_then(|holder| {
            let bits = holder.pointing(scope)?.address;
            Some(Trace { link, ..self.clone() }.lead(Named::Value(holder), bits))
        }));
        Some(leads)
    }
}

impl<'a> Lead<'a> {
    pub fn scope(&self) -> Scope<'a> {
        self.from.scope
    }

    pub fn object(&self) -> Option<&Object> {
        match &self.named {
            Named::Value(object) | Named::Address(object) => Some(object),
            Named::Result(_) => None,
        }
    }

    pub fn name(&self) -> String {
        match &self.named {
            Named::Value(object) | Named::Address(object) => object.name(),
            Named::Result(function) => format!("{function}()"),
        }
    }

    /// The function in which [`Lead::name`] means it.
    pub fn function(&self) -> Option<std::sync::Arc<str>> {
        let innermost = || Some(self.scope().own_functions().first()?.1.clone());
        self.object().map(|object| object.function.clone()).or_else(innermost)
    }

    /// Whether it can be the base of an address.
    pub fn is_base(&self) -> bool {
        self.from.link.is_base
            && match &self.named {
                Named::Value(object) => object.pointing(self.scope()).is_some(),
                Named::Address(_) | Named::Result(_) => true,
            }
    }

    /// Whether the operand is this value and no other.
    pub fn is_exact(&self) -> bool {
        self.from.link.is_whole && self.from.link.offset == 0
    }

    pub fn integer(&self) -> Option<i64> {
        let Named::Value(object) = &self.named else { return None };
        let is_signed = object.of.kind() != Kind::Unsigned;
        let is_integer =
            matches!(object.of.kind(), Kind::Signed | Kind::Unsigned | Kind::Enumeration);
        is_integer.then(|| Some(extend(self.bits?, object.of.bytes()?, is_signed).cast_signed()))?
    }

    /// Of a number.
    pub fn written(&self) -> Option<String> {
        let Named::Value(object) = &self.named else { return None };
        // How a register holds a `float` depends on the CPU, and only its variable knows that it is one.
        let is_narrow = object.of.kind() == Kind::Float && object.of.bytes() == Some(4);
        let is_plain = self.scope().machine().number == goblin::elf::header::EM_X86_64;
        let bits = if is_narrow && !is_plain { object.number(self.scope()) } else { self.bits };
        is_scalar(object).then(|| Some(show::number(bits?, &object.of)))?
    }

    /// It, and then each value that `fits` and that the one before was copied or derived from.
    pub fn chain(&self, fits: impl Fn(&Lead) -> bool) -> Vec<Lead<'a>> {
        let source = |lead: &Lead<'a>| {
            let from = Trace { known: lead.bits, link: Link::SAME, ..lead.from.clone() };
            let mut sources = from.earlier().into_iter().flat_map(|it| it.leads());
            sources.find(|it| fits(it) && !it.is_contradicted())
        };
        std::iter::successors(Some(self.clone()), source).take(LONGEST_CHAIN).collect()
    }

    /// Memory now holds another value, so something that the code does not show has written it.
    fn is_contradicted(&self) -> bool {
        let Named::Value(object) = &self.named else { return false };
        let narrow = |bits| extend(bits, object.of.bytes().unwrap_or(8), false);
        let own = own_bits(object, self.scope()).filter(|_| object.home.address().is_some());
        own.zip(self.bits).is_some_and(|(own, bits)| narrow(own) != narrow(bits))
    }

    /// What lies at `address`, which was worked out from this base.
    fn reach(&self, address: Option<u64>) -> Option<Object> {
        let (link, scope) = (self.from.link, self.scope());
        let measured = address.zip(self.bits).map(|(address, start)| address.wrapping_sub(start));
        let distance = link.is_whole.then_some(link.offset).or(measured);
        let pointer = match &self.named {
            Named::Address(object) => return object.part(distance?, scope),
            Named::Value(pointer) => pointer,
            Named::Result(_) => return None,
        };
        if let Some((within, element)) =
            distance.and_then(|it| Shape::of(pointer, scope)?.element(it))
        {
            return element.part(within, scope);
        }
        let target = pointer.pointing(scope)?.target?;
        let size = i64::try_from(target.bytes()?).ok()?;
        let within =
            distance.unwrap_or(link.offset).cast_signed().checked_rem_euclid(size)?.cast_unsigned();
        let address = address.or_else(|| Some(self.bits?.wrapping_add(distance?)));
        let home = address.map_or(Home::LOST, |it| Home::Memory(it.wrapping_sub(within)));
        let object = match distance.and_then(|it| it.cast_signed().checked_div_euclid(size)) {
            Some(0) if link.is_whole => pointer.target(target, home),
            index => pointer.element(&[index.filter(|_| !pointer.is_fortran)], target, home),
        };
        object.part(within, scope)
    }
}

fn is_scalar(object: &Object) -> bool {
    matches!(
        object.of.kind(),
        Kind::Signed | Kind::Unsigned | Kind::Float | Kind::Enumeration | Kind::Boolean
    )
}

fn own_bits(object: &Object, scope: Scope) -> Option<u64> {
    object.pointing(scope).map_or_else(|| object.number(scope), |pointing| pointing.address)
}
