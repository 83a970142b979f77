//! Reaches every string of a result through its JSON, so that no field can be forgotten.

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::identities::StandIns;
use crate::secrets;

/// These hold our own words or a program's symbols, which a user called `main` must not change.
const VOCABULARY: &[&str] = &[
    "kind",
    "role",
    "cause",
    "rule",
    "confidence",
    "code",
    "origin",
    "found_by",
    "sender",
    "arch",
    "os",
    "function",
    "fingerprint",
    "pc",
    "offset",
    "base",
    "end",
    "build_id",
];

/// Calls `look` with each string and the name of its field.
pub fn visit(document: &impl Serialize, look: &mut impl FnMut(&str, &str)) -> Result<()> {
    each_string("", &mut serde_json::to_value(document)?, &mut |key, text| look(key, text));
    Ok(())
}

pub fn rewritten<T: Serialize + DeserializeOwned>(document: &T, stand_ins: &StandIns) -> Result<T> {
    let mut value = serde_json::to_value(document)?;
    each_string("", &mut value, &mut |_, text| *text = stand_ins.put_into(text));
    Ok(serde_json::from_value(value)?)
}

fn each_string(key: &str, value: &mut Value, act: &mut impl FnMut(&str, &mut String)) {
    let is_number = |text: &str| key == "address" && text.starts_with("0x");
    match value {
        Value::String(text) if !VOCABULARY.contains(&key) && !is_number(text) => act(key, text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_string(key, item, act)),
        Value::Object(fields) => {
            // These are offsets into a text that is about to change.
            fields.remove("joints");
            if fields.get("name").and_then(Value::as_str).is_some_and(secrets::is_named) {
                fields.entry("value").and_modify(|value| *value = secrets::MASK.into());
            }
            fields.iter_mut().for_each(|(key, field)| each_string(key, field, act));
        }
        _ => {}
    }
}
