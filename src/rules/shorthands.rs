//! What `%{name}` stands for in a pattern: the plain texts of `[phrases]`, and the regexes of `[patterns]`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

/// Named patterns may use each other to this depth, which also ends a cycle.
const DEEPEST: usize = 8;

#[derive(Default)]
pub struct Shorthands {
    pub phrases: BTreeMap<String, Vec<String>>,
    pub patterns: BTreeMap<String, Vec<String>>,
    /// A site has added to them.
    pub has_additions: bool,
}

impl Shorthands {
    /// Whether the pattern means what it does with the built-in rules alone.
    pub fn is_as_built(&self, source: &str) -> bool {
        !(self.has_additions && source.contains("%{"))
    }

    pub fn expand(&self, source: &str) -> Result<String> {
        // Lines have their curled quotes made plain, since editors and locales change them at will.
        Ok(self.expand_at(source, 0)?.replace(['‘', '’'], "'").replace(['“', '”'], "\""))
    }

    fn expand_at(&self, source: &str, depth: usize) -> Result<String> {
        let mut pattern = String::new();
        let mut rest = source;
        while let Some((head, tail)) = rest.split_once("%{") {
            let (name, tail) = tail.split_once('}').context("`%{` is not closed")?;
            ensure!(depth < DEEPEST, "the pattern `{name}` is defined by itself");
            let phrases = self
                .phrases
                .get(name)
                .into_iter()
                .flatten()
                .map(|text| Ok(regex_syntax::escape(text)));
            let regexes = self.patterns.get(name).into_iter().flatten();
            let regexes =
                regexes.map(|regex| Ok(format!("(?:{})", self.expand_at(regex, depth + 1)?)));
            let choices = phrases.chain(regexes).collect::<Result<Vec<_>>>()?;
            ensure!(!choices.is_empty(), "no [phrases] or [patterns] table has `{name}`");
            pattern.extend([head, "(?:", &choices.join("|"), ")"]);
            rest = tail;
        }
        Ok(pattern + rest)
    }
}
