//! Derives from a regex the plain texts of which every match holds at least one.

use std::collections::BTreeSet;

use regex_syntax::hir::{Class, ClassBytes, Hir, HirKind};

pub const SHORTEST: usize = 4;
/// Past this length a literal is rare enough, and fewer alternatives matter more.
const LONG_ENOUGH: usize = 16;
const LARGEST_CLASS: usize = 4;
const MOST_ALTERNATIVES: usize = 64;

type Texts = Vec<Vec<u8>>;

/// In lower case, and without blanks at their ends. `None` if some match could hold no literal.
pub fn of(pattern: &str) -> Result<Option<Vec<String>>, Box<regex_syntax::Error>> {
    let mut parser = regex_syntax::ParserBuilder::new().unicode(false).utf8(false).build();
    Ok(required(&parser.parse(pattern)?))
}

fn required(regex: &Hir) -> Option<Vec<String>> {
    let texts = best_within(regex).filter(|texts| shortest(texts) >= SHORTEST)?;
    let texts = texts.iter().map(|text| String::from_utf8(text.trim_ascii().into()).ok());
    Some(Vec::from_iter(texts.collect::<Option<BTreeSet<_>>>()?))
}

fn shortest(texts: &Texts) -> usize {
    texts.iter().map(|text| text.trim_ascii().len()).min().unwrap_or(0)
}

fn worth(texts: &Texts) -> impl Ord + use<> {
    (shortest(texts).min(LONG_ENOUGH), std::cmp::Reverse(texts.len()), shortest(texts))
}

fn best_within(regex: &Hir) -> Option<Texts> {
    match regex.kind() {
        HirKind::Capture(group) => best_within(&group.sub),
        HirKind::Repetition(repeated) if repeated.min > 0 => best_within(&repeated.sub),
        HirKind::Alternation(branches) => {
            Some(branches.iter().map(best_within).collect::<Option<Vec<_>>>()?.concat())
        }
        HirKind::Concat(parts) => best_in_sequence(parts),
        _ => exactly(regex),
    }
}

/// Each run of parts that match only a few texts is a candidate, and so is each part alone.
fn best_in_sequence(parts: &[Hir]) -> Option<Texts> {
    let parts = parts.iter().flat_map(in_sequence);
    let mut candidates = Vec::new();
    let mut run = vec![Vec::new()];
    for part in parts {
        let texts = exactly(part);
        if texts.as_ref().is_none_or(|texts| texts.len() > 1) {
            candidates.push(run.clone());
            candidates.extend(best_within(part));
        }
        run = match texts {
            Some(texts) if run.len() > 1 && shortest(&texts) >= LONG_ENOUGH => texts,
            Some(texts) => joined(&run, &texts).unwrap_or(texts),
            None => vec![Vec::new()],
        };
    }
    candidates.push(run);
    candidates.into_iter().max_by_key(worth)
}

/// Groups do not interrupt a literal.
fn in_sequence(regex: &Hir) -> Vec<&Hir> {
    match regex.kind() {
        HirKind::Capture(group) => in_sequence(&group.sub),
        HirKind::Concat(parts) => parts.iter().flat_map(in_sequence).collect(),
        _ => vec![regex],
    }
}

/// All that `regex` can match, if that is only a few texts.
fn exactly(regex: &Hir) -> Option<Texts> {
    let texts = match regex.kind() {
        HirKind::Empty | HirKind::Look(_) => vec![Vec::new()],
        HirKind::Literal(literal) => vec![literal.0.to_ascii_lowercase()],
        HirKind::Class(Class::Unicode(class)) => few_bytes(&class.to_byte_class()?)?,
        HirKind::Class(Class::Bytes(class)) => few_bytes(class)?,
        HirKind::Capture(group) => exactly(&group.sub)?,
        HirKind::Repetition(optional) if optional.min == 0 && optional.max == Some(1) => {
            [exactly(&optional.sub)?, vec![Vec::new()]].concat()
        }
        HirKind::Alternation(branches) => {
            branches.iter().map(exactly).collect::<Option<Vec<_>>>()?.concat()
        }
        HirKind::Concat(parts) => {
            parts.iter().try_fold(vec![Vec::new()], |run, part| joined(&run, &exactly(part)?))?
        }
        HirKind::Repetition(_) => return None,
    };
    (texts.len() <= MOST_ALTERNATIVES).then_some(texts)
}

fn few_bytes(class: &ClassBytes) -> Option<Texts> {
    let bytes = class.iter().flat_map(|range| range.start()..=range.end());
    let bytes: Vec<u8> = bytes.take(LARGEST_CLASS + 1).collect();
    (bytes.len() <= LARGEST_CLASS && bytes.is_ascii()).then_some(())?;
    Some(BTreeSet::from_iter(bytes.to_ascii_lowercase()).into_iter().map(|it| vec![it]).collect())
}

fn joined(heads: &Texts, tails: &Texts) -> Option<Texts> {
    let pairs = heads
        .iter()
        .flat_map(|head| tails.iter().map(move |tail| [head.as_slice(), tail].concat()));
    (heads.len() * tails.len() <= MOST_ALTERNATIVES).then(|| pairs.collect())
}

#[cfg(test)]
mod tests {
    fn required(pattern: &str) -> Option<Vec<String>> {
        super::of(pattern).unwrap()
    }

    #[test]
    fn the_rarest_text_that_every_match_holds_is_chosen() {
        assert_eq!(required(r"PBS: job killed: (mem|vmem) \d+kb").unwrap(), ["pbs: job killed:"]);
        assert_eq!(required(r"(?i)^Ran Out Of\s+memory").unwrap(), ["ran out of"]);
        assert_eq!(
            required(r"task \d+: (Bus error|Aborted)").unwrap(),
            [": aborted", ": bus error"]
        );
    }

    #[test]
    fn a_branch_without_a_literal_leaves_the_pattern_with_none() {
        assert_eq!(required(r"segfault|\d+"), None);
        assert_eq!(required(r"(fatal)?\w+"), None);
    }
}
