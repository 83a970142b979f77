//! Loads, checks and matches the rule files. `docs/rules.md` defines their format.

mod check;
mod classes;
mod condition;
mod ending;
mod format;
mod found;
mod latin1;
mod launcher;
mod list;
mod literals;
mod load;
mod matcher;
mod patterns;
mod scene;
mod set;
mod stack;
pub mod template;

pub use check::check_all;
pub use classes::Classes;
pub use format::{Example, Kind, Rule, Specimen};
pub use found::Match;
pub use launcher::{Launchers, Variables};
pub use list::TextOr;
pub use load::load;
pub use matcher::find_matches;
pub use scene::Scene;
pub use set::RuleSet;
