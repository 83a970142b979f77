//! Derives from a regex the plain texts of which every match holds at least one.

use std::collections::BTreeSet;

use regex_syntax::hir::{Class, ClassBytes, Hir, HirKind};

pub const SHORTEST: usize = 4;
/// Past this length a literal is rare enough, and fewer alternatives matter more.
const LONG_ENOUGH: usize = 16;
const LARGEST_CLASS: usize = 4;
const MOST_ALTERNATIVES: usize = 64;

type Texts = Vec<Vec<u8>>;

/// A further need is worth checking from this length on.
const SHORTEST_FURTHER: usize = 2;
/// These part the needs of a pattern, and the texts of each.
pub const BETWEEN_NEEDS: char = '\x1e';
pub const BETWEEN_TEXTS: char = '\x1f';

/// What a match needs: one text of each list. The first is the rarest, and is empty if some match
/// could hold no literal. They are in lower case, and without blanks at their ends.
pub fn of(pattern: &str) -> Result<Vec<Vec<String>>, Box<regex_syntax::Error>> {
    let mut parser = regex_syntax::ParserBuilder::new().unicode(false).utf8(false).build();
    let regex = parser.parse(pattern)?;
    let rarest = best_within(&regex).and_then(|texts| listed(&texts, SHORTEST));
    let all = in_each_run(in_sequence(&regex));
    let further = all.iter().filter_map(|texts| listed(texts, SHORTEST_FURTHER));
    let further: BTreeSet<_> = further.filter(|it| Some(it) != rarest.as_ref()).collect();
    Ok([rarest.unwrap_or_default()].into_iter().chain(further).collect())
}

/// As one text.
pub fn packed(needs: &[Vec<String>]) -> String {
    let needs = needs.iter().map(|texts| texts.join(BETWEEN_TEXTS.encode_utf8(&mut [0; 4])));
    needs.collect::<Vec<_>>().join(BETWEEN_NEEDS.encode_utf8(&mut [0; 4]))
}

pub fn is_accented(character: char) -> bool {
    ('¡'..='ÿ').contains(&character)
}

/// The text, and what it reads as in a Latin-1 log.
pub fn readings(text: &str) -> [String; 2] {
    [text.into(), text.replace(is_accented, "\u{fffd}")]
}

fn listed(texts: &Texts, least: usize) -> Option<Vec<String>> {
    let plain = |text: &'_ Vec<u8>| {
        let text = str::from_utf8(text.trim_ascii()).ok()?;
        (text.len() >= least && !text.contains([BETWEEN_NEEDS, BETWEEN_TEXTS]))
            .then(|| readings(text))
    };
    let texts = texts.iter().map(plain).collect::<Option<Vec<_>>>()?;
    let texts = BTreeSet::from_iter(texts.into_iter().flatten());
    (!texts.is_empty()).then(|| Vec::from_iter(texts))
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
        HirKind::Concat(_) => in_each_run(in_sequence(regex)).into_iter().max_by_key(worth),
        _ => exactly(regex),
    }
}

/// Each run of parts that match only a few texts is a candidate, and so is each part alone.
fn in_each_run(parts: Vec<&Hir>) -> Vec<Texts> {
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
    candidates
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
        Some(super::of(pattern).unwrap().remove(0)).filter(|texts| !texts.is_empty())
    }

    #[test]
    fn the_other_texts_that_a_match_needs_follow_the_rarest() {
        let needs = super::of(r"rank \d+ (?:was|is) \w+ killed by signal(?: now)?").unwrap();
        assert_eq!(needs[0], ["killed by signal"]);
        assert!(
            needs.contains(&vec!["rank".into()])
                && needs.contains(&vec!["is".into(), "was".into()])
        );
        assert!(needs.iter().all(|texts| texts.iter().any(|text| !text.contains("now"))));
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
