//! Where the tables of a rule file start, so that a message can give their lines.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use toml::Spanned;

/// Each list is in the file's order.
#[derive(Debug, Deserialize, Serialize)]
#[serde(bound(deserialize = "T: Deserialize<'de>"))]
pub struct Places<T = Place> {
    pub format: T,
    #[serde(default)]
    pub disable: Vec<T>,
    #[serde(default)]
    pub rule: Vec<T>,
    #[serde(default)]
    pub class: Vec<T>,
    #[serde(default)]
    pub resource: Vec<T>,
    #[serde(default)]
    pub statement: Vec<T>,
    #[serde(default)]
    pub wording: Vec<T>,
    #[serde(default)]
    pub setting: Vec<T>,
}

/// A byte offset, and its line.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Place(pub usize, pub usize);

impl Places {
    pub fn of(text: &str) -> Result<Places, toml::de::Error> {
        let spans: Places<Spanned<IgnoredAny>> = toml::from_str(text)?;
        let line_ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
        let place = |table: Spanned<IgnoredAny>| {
            let start = table.span().start;
            Place(start, 1 + line_ends.partition_point(|end| *end < start))
        };
        let all = |tables: Vec<_>| tables.into_iter().map(place).collect();
        Ok(Places {
            format: place(spans.format),
            disable: all(spans.disable),
            rule: all(spans.rule),
            class: all(spans.class),
            resource: all(spans.resource),
            statement: all(spans.statement),
            wording: all(spans.wording),
            setting: all(spans.setting),
        })
    }
}
