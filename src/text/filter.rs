//! Finds any of a thousand literals in text, with one table look-up for every two bytes.
//!
//! Aho-Corasick reads each byte, and takes milliseconds to build. Here each literal is stood for by
//! two of its four-byte *grams*, one at an even and one at an odd offset, so that one of them
//! meets an even position of the text. Case is ignored, and a space matches any run of blanks.

use foldhash::HashMap;

const GRAM: usize = 4;
const STRIDE: usize = 2;
/// This many bytes are sifted at once.
const GROUP: usize = STRIDE * u64::BITS as usize;
/// This many bytes around a gram are compared in one step, before the whole literal is.
const NEAR: usize = size_of::<u128>();
const SLOT_BITS: u32 = 18;
const SLOTS: usize = 1 << SLOT_BITS;
/// Setting this bit makes an ASCII letter lower case.
const CASE_BITS: u32 = 0x2020_2020;
/// One occurrence in the sample costs as much as this many more grams in the table.
const RARITY_WEIGHT: usize = 4;
const MULTIPLIER: u32 = 0x9e37_79b1;

pub struct Filter {
    literals: Vec<Vec<u8>>,
    /// Not zero in the slot of each gram in `anchors`.
    table: Box<[u8; SLOTS]>,
    anchors: HashMap<u32, Vec<Anchor>>,
}

/// The byte of a literal that lies under the second byte of a gram.
#[derive(Clone, Copy)]
struct Anchor {
    literal: usize,
    offset: usize,
    /// The `NEAR` bytes around it that lie in the literal, and a mask for them.
    near: u128,
    mask: u128,
}

impl Anchor {
    fn new(literal: usize, text: &[u8], offset: usize) -> Anchor {
        let byte = |index: usize| text.get((offset + index).wrapping_sub(NEAR / 2));
        let near =
            std::array::from_fn(|index| byte(index).map_or(0, |byte| byte | CASE_BITS as u8));
        let mask = std::array::from_fn(|index| byte(index).map_or(0, |_| u8::MAX));
        Anchor { literal, offset, near: u128::from_le_bytes(near), mask: u128::from_le_bytes(mask) }
    }
}

/// The bytes around a position, unless a tab or a run of blanks keeps them from being compared at once.
fn near(text: &[u8], at: usize) -> Option<u128> {
    const ONES: u128 = u128::MAX / 0xff;
    let bytes = u128::from_le_bytes(*text.get(at.checked_sub(NEAR / 2)?..)?.first_chunk()?);
    // The top bit of each byte that equals `byte`, and perhaps of some above it.
    let equal = |byte: u8| {
        let difference = bytes ^ (ONES * u128::from(byte));
        difference.wrapping_sub(ONES) & !difference & (ONES << 7)
    };
    let spaces = equal(b' ');
    (spaces & (spaces >> u8::BITS) | equal(b'\t') == 0)
        .then_some(bytes | (ONES * u128::from(CASE_BITS as u8)))
}

fn gram(bytes: [u8; GRAM]) -> u32 {
    u32::from_le_bytes(bytes) | CASE_BITS
}

fn slot(gram: u32) -> usize {
    (gram.wrapping_mul(MULTIPLIER) >> (u32::BITS - SLOT_BITS)) as usize
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

impl Filter {
    /// Each literal gets the grams that are rarest in `sample`, which may be empty.
    pub fn new<'a>(literals: impl Iterator<Item = &'a str>, sample: &[u8]) -> Filter {
        let mut counts = vec![0u16; if sample.is_empty() { 0 } else { SLOTS }];
        for bytes in sample.array_windows() {
            let count = &mut counts[slot(gram(*bytes))];
            *count = count.saturating_add(1);
        }
        let literals: Vec<Vec<u8>> =
            literals.map(|text| text.as_bytes().to_ascii_lowercase()).collect();
        let mut table = Box::new([0; SLOTS]);
        let mut anchors = HashMap::<u32, Vec<Anchor>>::default();
        for (literal, text) in literals.iter().enumerate() {
            let Some(offset) = rarest_offset(text, &counts) else { continue };
            for (template, offset) in templates(text, offset) {
                let anchor = Anchor::new(literal, text, offset);
                each_gram(&template, 0, &mut |gram| {
                    table[slot(gram)] = 1;
                    anchors.entry(gram).or_default().push(anchor);
                });
            }
        }
        Filter { literals, table, anchors }
    }

    /// Calls `found` with a position inside each occurrence, and the index of its literal, in the
    /// order of the text.
    pub fn find(&self, text: &[u8], mut found: impl FnMut(usize, usize)) {
        // A position is that of a gram's second byte, so the first and last grams overhang the text.
        self.try_position(text, 0, &mut found);
        let mut at = STRIDE;
        while let Some(group) = text.get(at - 1..).and_then(<[u8]>::first_chunk) {
            let mut passed = self.sift(group);
            while passed != 0 {
                self.try_position(text, at + passed.trailing_zeros() as usize * STRIDE, &mut found);
                passed &= passed - 1;
            }
            at += GROUP;
        }
        for at in (at..text.len()).step_by(STRIDE) {
            self.try_position(text, at, &mut found);
        }
    }

    pub fn is_in(&self, text: &[u8]) -> bool {
        let mut is_found = false;
        self.find(text, |_, _| is_found = true);
        is_found
    }

    /// A bit for each gram of a group whose slot is taken. There is no branch to mispredict.
    #[inline(never)]
    fn sift(&self, group: &[u8; GROUP + GRAM]) -> u64 {
        let table = &*self.table;
        (0..GROUP / STRIDE).rev().fold(0, |passed, index| {
            let start = index * STRIDE;
            let bytes = [group[start], group[start + 1], group[start + 2], group[start + 3]];
            passed * 2 + u64::from(table[slot(gram(bytes))])
        })
    }

    fn try_position(&self, text: &[u8], at: usize, found: &mut impl FnMut(usize, usize)) {
        let byte = |index: usize| text.get((at + index).wrapping_sub(1)).copied().unwrap_or(b'\n');
        let inside = text.get(at.wrapping_sub(1)..).and_then(<[u8]>::first_chunk).copied();
        let gram = gram(inside.unwrap_or_else(|| std::array::from_fn(byte)));
        // The end of a text, and so all of a short line, is not sifted.
        let is_taken = self.table[slot(gram)] != 0;
        let Some(anchors) = is_taken.then(|| self.anchors.get(&gram)).flatten() else { return };
        let Some((before, after)) = text.split_at_checked(at) else { return };
        let near = near(text, at);
        let may_fit = |anchor: &&Anchor| near.is_none_or(|near| near & anchor.mask == anchor.near);
        for anchor in anchors.iter().filter(may_fit) {
            let literal = &self.literals[anchor.literal];
            let (head, tail) = literal.split_at(anchor.offset);
            let exact = text.get(at.wrapping_sub(head.len())..at + tail.len());
            let is_exact = exact.is_some_and(|exact| exact.eq_ignore_ascii_case(literal));
            if is_exact
                || leads(tail.iter(), after.iter()) && leads(head.iter().rev(), before.iter().rev())
            {
                found(at, anchor.literal);
            }
        }
    }
}

/// Whether `text` begins with `literal`.
fn leads<'a>(
    mut literal: impl Iterator<Item = &'a u8>,
    text: impl Iterator<Item = &'a u8>,
) -> bool {
    let (mut text, mut after_space) = (text.copied(), false);
    literal.all(|&want| {
        let in_gap = std::mem::replace(&mut after_space, want == b' ') && want != b' ';
        let byte = text.find(|byte| !(in_gap && is_blank(*byte)));
        byte.is_some_and(|byte| byte.to_ascii_lowercase() == want || after_space && is_blank(byte))
    })
}

/// What a text that holds the literal has in a gram. `None` lies outside the literal.
type Template = [Option<u8>; GRAM];

/// Templates and their offsets, one of which meets an even position in any occurrence: those at
/// `offset` and the next, and those that take over if a space between them is a run of blanks.
fn templates(literal: &[u8], offset: usize) -> impl Iterator<Item = (Template, usize)> {
    let byte = move |at: usize, step: isize| literal.get(at.checked_add_signed(step)?).copied();
    let plain = [offset, offset + 1].map(|at| ([-1, 0, 1, 2].map(|step| byte(at, step)), at));
    let is_gap = move |at: &usize| {
        byte(*at, 0) == Some(b' ') && byte(*at, -1).is_some_and(|byte| byte != b' ')
    };
    let runs = (offset..offset + GRAM - 1).filter(is_gap).flat_map(move |at| {
        let (last, blank) = (byte(at, -1), Some(b' '));
        [
            ([byte(at, -2), last, blank, blank], at - 1),
            ([last, blank, blank, byte(at, 1)], at),
            ([last, blank, blank, blank], at),
        ]
    });
    plain.into_iter().chain(runs)
}

/// Calls `visit` with each gram that fits `template` and ends in the bytes of `known`.
fn each_gram(template: &[Option<u8>], known: u32, visit: &mut impl FnMut(u32)) {
    let Some((last, rest)) = template.split_last() else { return visit(known | CASE_BITS) };
    let with = |byte: u8| each_gram(rest, known << u8::BITS | u32::from(byte), visit);
    match *last {
        Some(b' ') => [b' ', b'\t'].into_iter().for_each(with),
        Some(byte) => [byte].into_iter().for_each(with),
        None => (0..=u8::MAX).filter(|byte| byte & CASE_BITS as u8 != 0).for_each(with),
    }
}

/// The offset whose templates let the fewest positions of the sample through.
fn rarest_offset(literal: &[u8], counts: &[u16]) -> Option<usize> {
    let cost = |offset: &usize| {
        let mut cost = 0;
        for (template, _) in templates(literal, *offset) {
            each_gram(&template, 0, &mut |gram| {
                cost += 1 + RARITY_WEIGHT * usize::from(counts[slot(gram)])
            });
        }
        cost
    };
    let is_long = literal.len() > 2 * GRAM;
    let mut offsets =
        if is_long { 1..literal.len() - GRAM + 1 } else { 0..literal.len().saturating_sub(STRIDE) };
    if !counts.is_empty() {
        return offsets.min_by_key(cost);
    }
    let middle = offsets.len().checked_sub(1).map(|last| offsets.start + last.div_ceil(2));
    let is_word = |bytes: &[u8]| !bytes.contains(&b' ');
    offsets
        .find(|offset| literal.get(offset.wrapping_sub(1)..offset + GRAM).is_some_and(is_word))
        .or(middle)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn found(literals: &[String], text: &str, sample: &str) -> Vec<usize> {
        let mut found = Vec::new();
        let filter = Filter::new(literals.iter().map(String::as_str), sample.as_bytes());
        filter.find(text.as_bytes(), |_, literal| found.push(literal));
        found.sort_unstable();
        found.dedup();
        found
    }

    #[test]
    fn a_space_matches_a_run_of_blanks_at_any_alignment() {
        let literals = ["exit code: 1".to_string()];
        for text in
            ["Exit code:    1", " EXIT\tCODE: 1", "exit  code:  1 and more than a group of bytes"]
        {
            assert_eq!(found(&literals, text, ""), [0], "{text}");
        }
        assert!(found(&literals, "exitcode: 1", "").is_empty());
    }

    #[test]
    fn each_literal_of_the_readers_can_be_found() {
        for literal in crate::text::readers::literals() {
            for text in [literal.to_string(), format!("x{literal}")] {
                assert_eq!(found(&[literal.into()], &text, ""), [0], "{literal}");
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn finds_what_a_plain_search_finds(
            literals in prop::collection::vec("[ab]{1,4}([ :][ab])?[ :]?[ab]{2,5}", 1..12),
            text in "([abAB]{1,6}( {1,4}|[:\n\t])){0,40}[ab]{0,5}",
        ) {
            let words = text.split([' ', '\t']).filter(|word| !word.is_empty());
            let lower = words.collect::<Vec<_>>().join(" ").to_lowercase();
            let expected: Vec<usize> = (0..literals.len()).filter(|index| lower.contains(&literals[*index])).collect();
            prop_assert_eq!(&found(&literals, &text, ""), &expected);
            prop_assert_eq!(&found(&literals, &text, &text), &expected);
        }
    }
}
