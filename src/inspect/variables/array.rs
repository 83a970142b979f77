//! The shape of a C array, a `std::vector` or a Fortran array, and the indices of an address in it.

use super::object::Object;
use super::scope::Scope;
use crate::symbols::{Dimension, Home, Kind, Storage, Type};

const MOST_NESTED: usize = 8;

pub struct Shape {
    pub array: Object,
    /// The address of the first element.
    pub start: Option<u64>,
    element: Type,
    element_bytes: u64,
    /// In the source's order, each with its stride.
    dimensions: Vec<(Dimension, i64)>,
}

impl Shape {
    pub fn of(array: &Object, scope: Scope) -> Option<Shape> {
        let (start, mut element, mut dimensions) = match array.of.kind() {
            Kind::Array => {
                let start = match array.of.storage(&scope, array.home.address()) {
                    Storage::InPlace => array.home.address(),
                    Storage::Apart(start) => start,
                    Storage::NotAllocated | Storage::NotAssociated => return None,
                };
                (start, array.of.clone(), Vec::new())
            }
            _ if array.is_vector() => {
                let [(begin, pointer), (end, _), ..] = &array.inner_pointers()[..] else {
                    return None;
                };
                let [begin, end] =
                    [begin, end].map(|offset| array.home.plus(*offset).number(8, &scope));
                let element = pointer.inner()?;
                let count = end?.checked_sub(begin?)?.checked_div(element.bytes()?)?;
                let upper = Some(i64::try_from(count).ok()? - 1);
                (begin, element, vec![Dimension { lower: 0, upper, stride: None }])
            }
            _ => return None,
        };
        for _ in 0..MOST_NESTED {
            if element.kind() == Kind::Array {
                let first = i64::from(array.is_fortran);
                dimensions.extend(element.dimensions(&scope, array.home.address(), first)?);
                element = element.inner()?;
            }
        }
        let element_bytes = element.bytes().filter(|bytes| *bytes > 0)?;
        let mut dimensions: Vec<_> = dimensions.into_iter().map(|it| (it, 0)).collect();
        let mut packed = i64::try_from(element_bytes).ok();
        for index in fastest_first(dimensions.len(), array.is_fortran) {
            let (dimension, stride) = &mut dimensions[index];
            *stride = dimension.stride.or(packed)?;
            packed = dimension.count().and_then(|count| count.checked_mul(*stride));
        }
        Some(Shape { array: array.clone(), start, element, element_bytes, dimensions })
    }

    pub fn count(&self) -> Option<u64> {
        let mut counts = self.dimensions.iter().map(|(dimension, _)| dimension.count());
        counts.try_fold(1u64, |product, count| product.checked_mul(count?.cast_unsigned()))
    }

    pub fn bytes(&self) -> Option<u64> {
        self.count()?.checked_mul(self.element_bytes)
    }

    /// The element that lies `offset` bytes from the first, and how far into it that is.
    pub fn element(&self, offset: u64) -> Option<(u64, Object)> {
        let (indices, within) = self.indices(offset.cast_signed(), None)?;
        let home = self
            .start
            .map_or(Home::LOST, |it| Home::Memory(it.wrapping_add(offset).wrapping_sub(within)));
        let indices: Vec<_> = indices.into_iter().map(Some).collect();
        Some((within, self.array.element(&indices, self.element.clone(), home)))
    }

    /// The indices that reach `address` if one of them is `index`, which must be out of its bounds.
    pub fn reached_with(&self, index: i64, address: u64) -> Option<Vec<i64>> {
        let offset = address.wrapping_sub(self.start?).cast_signed();
        (0..self.dimensions.len()).find_map(|wild| {
            let (indices, _) = self.indices(offset, Some((wild, index)))?;
            (0..indices.len())
                .all(|at| self.allows(at, indices[at]) == (at != wild))
                .then_some(indices)
        })
    }

    /// With several dimensions, an address alone does not say which index was wrong.
    pub fn reached(&self, address: u64) -> Option<Vec<i64>> {
        let (indices, _) = self.indices(address.wrapping_sub(self.start?).cast_signed(), None)?;
        (indices.len() == 1 && !self.allows(0, indices[0])).then_some(indices)
    }

    pub fn lacks(&self, address: u64) -> bool {
        let indices =
            self.start.and_then(|it| self.indices(address.wrapping_sub(it).cast_signed(), None));
        indices.is_some_and(|(all, _)| all.iter().enumerate().any(|(at, it)| !self.allows(at, *it)))
    }

    /// `1:640` for each dimension in Fortran, and the count in C.
    pub fn extents(&self) -> Vec<String> {
        let known = |number: Option<i64>| number.map_or("*".into(), |it| it.to_string());
        let extent = |(dimension, _): &(Dimension, i64)| match self.array.is_fortran {
            true => format!("{}:{}", dimension.lower, known(dimension.upper)),
            false => known(dimension.count()),
        };
        self.dimensions.iter().map(extent).collect()
    }

    pub fn is_of_characters(&self) -> bool {
        self.dimensions.len() == 1 && self.element.name().as_deref() == Some("char")
    }

    /// Nothing is allowed of a dimension whose end is unknown.
    fn allows(&self, dimension: usize, index: i64) -> bool {
        let (Dimension { lower, upper, .. }, _) = self.dimensions[dimension];
        upper.is_some_and(|upper| (lower..=upper).contains(&index))
    }

    /// `given` fixes the index of one dimension. What is left over must lie within an element.
    fn indices(&self, mut offset: i64, given: Option<(usize, i64)>) -> Option<(Vec<i64>, u64)> {
        let mut indices = vec![0; self.dimensions.len()];
        if let Some((at, index)) = given {
            let (dimension, stride) = self.dimensions[at];
            offset =
                offset.checked_sub(index.checked_sub(dimension.lower)?.checked_mul(stride)?)?;
            indices[at] = index;
        }
        let order = fastest_first(indices.len(), self.array.is_fortran).into_iter().rev();
        for at in order.filter(|at| given.is_none_or(|(fixed, _)| fixed != *at)) {
            let (dimension, stride) = self.dimensions[at];
            indices[at] = offset.checked_div_euclid(stride)?.checked_add(dimension.lower)?;
            offset = offset.checked_rem_euclid(stride)?;
        }
        let within = u64::try_from(offset).ok().filter(|it| *it < self.element_bytes)?;
        Some((indices, within))
    }
}

fn fastest_first(count: usize, is_fortran: bool) -> Vec<usize> {
    if is_fortran { (0..count).collect() } else { (0..count).rev().collect() }
}
