//! One value of a fact.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use super::address::Address;
use super::compared::compared_by;
use super::signal::SignalName;

/// Reports store each as text, which is also what a rule's `where` matches. So one that was read
/// from a report is `Text`, and values are compared by their text.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub enum Value {
    Text(String),
    Number(u64),
    Address(Address),
    /// `yes` or `no`.
    Flag(bool),
}

impl Value {
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Value::Text(text) => text.into(),
            Value::Number(number) => number.to_string().into(),
            Value::Address(address) => address.to_string().into(),
            Value::Flag(holds) => if *holds { "yes" } else { "no" }.into(),
        }
    }
}

macro_rules! value_from {
    ($variant:ident: $($kind:ty),+ => $convert:expr) => {
        $(impl From<$kind> for Value {
            fn from(value: $kind) -> Self {
                Value::$variant($convert(value))
            }
        })+
    };
}

value_from!(Text: String, &String, &str => String::from);
value_from!(Text: &Arc<str>, SignalName => |text| format!("{text}"));
value_from!(Number: u64, u32 => u64::from);
value_from!(Number: usize => |count| count as u64);
value_from!(Address: Address => Address::from);
value_from!(Flag: bool => bool::from);

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text())
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text())
    }
}

compared_by!(Value, text);
