//! Finds where a frame's arguments are, by their DWARF locations.

use gimli::{AttributeValue, EvaluationResult, Location, UnitOffset, Value, constants};

use super::scopes;
use super::sections::{DebugBytes, UnitRef};
use super::values::Kind;
use crate::elf::Machine;
use crate::evidence::Variable;
use crate::target::Memory;

const MOST_ARGUMENTS: usize = 64;
const MOST_OPERATIONS: u32 = 1000;

/// What locations refer to.
pub struct FrameState<'a> {
    pub machine: Machine,
    pub memory: &'a dyn Memory,
    /// By DWARF number; `None` for one that a later call has overwritten.
    pub register: &'a dyn Fn(u16) -> Option<u64>,
    pub frame_address: Option<u64>,
    /// What the loader added to the module's addresses.
    pub bias: u64,
}

/// `functions` are the entries at `address`, innermost first. The last one owns the frame.
pub fn read(
    unit: UnitRef,
    functions: &[UnitOffset],
    address: u64,
    state: &FrameState,
) -> Vec<Vec<Variable>> {
    let mut locator = Locator { unit, address, state, frame_base: None };
    locator.frame_base = functions.last().and_then(|host| {
        match locator.locate(unit.entry(*host).ok()?.attr_value(constants::DW_AT_frame_base)?)? {
            Location::Address { address } => Some(address),
            Location::Register { register } => (state.register)(register.0),
            _ => None,
        }
    });
    functions.iter().map(|function| locator.arguments(*function).unwrap_or_default()).collect()
}

struct Locator<'a> {
    unit: UnitRef<'a>,
    address: u64,
    state: &'a FrameState<'a>,
    frame_base: Option<u64>,
}

impl Locator<'_> {
    fn arguments(&self, function: UnitOffset) -> Option<Vec<Variable>> {
        let mut tree = self.unit.entries_tree(Some(function)).ok()?;
        let mut children = tree.root().ok()?.children();
        let mut parameters = Vec::new();
        while let Ok(Some(child)) = children.next()
            && parameters.len() < MOST_ARGUMENTS
        {
            if child.entry().tag() == constants::DW_TAG_formal_parameter {
                parameters.push(child.entry().offset());
            }
        }
        // GCC lists an inlined call's arguments backwards; their declarations are in order.
        parameters.sort_by_key(|parameter| {
            match scopes::inherited(self.unit, *parameter, constants::DW_AT_abstract_origin) {
                Some(AttributeValue::UnitRef(declared)) => declared,
                _ => *parameter,
            }
        });
        let arguments = parameters.into_iter().filter_map(|parameter| {
            let kind = Kind::of(self.unit, parameter)?;
            let bits = self.bits(parameter, kind.bytes(self.state.machine));
            let value = bits.map(|bits| kind.show(bits, self.state.memory));
            Some(Variable { name: scopes::name(self.unit, parameter)?, value })
        });
        Some(arguments.collect())
    }

    fn bits(&self, parameter: UnitOffset, size: usize) -> Option<u64> {
        let entry = self.unit.entry(parameter).ok()?;
        if let Some(constant) = entry.attr_value(constants::DW_AT_const_value) {
            return constant.udata_value().or_else(|| Some(constant.sdata_value()? as u64));
        }
        match self.locate(entry.attr_value(constants::DW_AT_location)?)? {
            Location::Address { address } => self.load(address, size),
            Location::Register { register } => (self.state.register)(register.0),
            Location::Value { value } => value.to_u64(u64::MAX).ok(),
            Location::Bytes { value } => self.state.machine.number_at(value.slice(), 0, size),
            _ => None,
        }
    }

    fn load(&self, address: u64, size: usize) -> Option<u64> {
        self.state.machine.number_at(&self.state.memory.bytes(address, size), 0, size)
    }

    fn locate(&self, location: AttributeValue<DebugBytes>) -> Option<Location<DebugBytes>> {
        let expression = location.exprloc_value().or_else(|| {
            let mut list = self.unit.attr_locations(location).ok()??.map_while(Result::ok);
            Some(
                list.find(|entry| (entry.range.begin..entry.range.end).contains(&self.address))?
                    .data,
            )
        })?;
        let mut evaluation = expression.evaluation(self.unit.encoding());
        evaluation.set_max_iterations(MOST_OPERATIONS);
        let mut step = evaluation.evaluate();
        loop {
            step =
                match step.ok()? {
                    EvaluationResult::Complete => break,
                    EvaluationResult::RequiresMemory { address, size, .. } => evaluation
                        .resume_with_memory(Value::Generic(self.load(address, size.into())?)),
                    EvaluationResult::RequiresRegister { register, .. } => evaluation
                        .resume_with_register(Value::Generic((self.state.register)(register.0)?)),
                    EvaluationResult::RequiresFrameBase => {
                        evaluation.resume_with_frame_base(self.frame_base?)
                    }
                    EvaluationResult::RequiresCallFrameCfa => {
                        evaluation.resume_with_call_frame_cfa(self.state.frame_address?)
                    }
                    EvaluationResult::RequiresRelocatedAddress(address) => evaluation
                        .resume_with_relocated_address(address.wrapping_add(self.state.bias)),
                    EvaluationResult::RequiresIndexedAddress { index, relocate } => {
                        let bias = if relocate { self.state.bias } else { 0 };
                        evaluation.resume_with_indexed_address(
                            self.unit.address(index).ok()?.wrapping_add(bias),
                        )
                    }
                    _ => return None,
                };
        }
        match evaluation.as_result() {
            [whole] => Some(whole.location),
            _ => None,
        }
    }
}
