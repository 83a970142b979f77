//! Tells which added fields are empty, and so left out of the JSON.

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
