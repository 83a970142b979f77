//! A condition's `compare`: two numbers, each captured or written out.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Comparison {
    sides: [String; 2],
    allowed: &'static [Ordering],
}

impl TryFrom<String> for Comparison {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        use Ordering::{Equal, Greater, Less};
        let mistake =
            || format!("`{text}` is not like `used > limit`, with <, <=, ==, !=, >= or >");
        let [left, sign, right] = text.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(mistake());
        };
        let allowed: &[Ordering] = match sign {
            "<" => &[Less],
            "<=" => &[Less, Equal],
            "==" => &[Equal],
            "!=" => &[Less, Greater],
            ">=" => &[Greater, Equal],
            ">" => &[Greater],
            _ => return Err(mistake()),
        };
        Ok(Comparison { sides: [left.into(), right.into()], allowed })
    }
}

impl Comparison {
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.sides.iter().filter(|side| number(side).is_none())
    }

    /// It does not hold if a side is missing or no number.
    pub fn holds(&self, values: &BTreeMap<String, String>) -> bool {
        let [left, right] =
            self.sides.each_ref().map(|side| number(values.get(side).unwrap_or(side)));
        let order = left.zip(right).and_then(|(left, right)| left.partial_cmp(&right));
        order.is_some_and(|order| self.allowed.contains(&order))
    }
}

/// A decimal or hexadecimal number, or a size such as `16gb`.
fn number(text: &str) -> Option<f64> {
    text.contains(|c: char| c.is_ascii_digit()).then_some(())?;
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(|number| number as f64),
        None => text.parse().ok().or_else(|| Some(crate::units::bytes(text)? as f64)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_compared_by_value_and_a_missing_one_fits_nothing() {
        let values = [("used", "900"), ("limit", "1e3"), ("rss", "2gb"), ("most", "1024mb")];
        let values = values.map(|(name, value)| (name.into(), value.into())).into();
        let holds = |text: &str| Comparison::try_from(text.to_string()).unwrap().holds(&values);
        assert!(holds("used < limit") && holds("used >= 0x384") && holds("rss > most"));
        assert!(!holds("used > limit") && !holds("other != 1"));
        assert!(Comparison::try_from("used>limit".to_string()).is_err());
    }
}
