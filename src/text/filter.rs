//! Finds any of a thousand literals in text, with one table look-up for every two bytes.
//!
//! Aho-Corasick reads each byte, and takes milliseconds to build. Here each literal is stood for by
//! two of its four-byte *grams*, one at an even and one at an odd offset, so that one of them
//! meets an even position of the text. Case is ignored, and a space matches any run of blanks.

use foldhash::HashMap;

const GRAM: usize = 4;
const STRIDE: usize = 2;
/// Positions are tested in groups, since one branch for many is cheaper than one for each.
const GROUP: usize = 16;
const SLOT_BITS: u32 = 17;
const SLOTS: usize = 1 << SLOT_BITS;
/// Setting this bit makes an ASCII letter lower case.
const CASE_BITS: u32 = 0x2020_2020;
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
        let cost = |gram: u32| counts.get(slot(gram)).map_or(0, |count| usize::from(*count)) + 1;
        let literals: Vec<Vec<u8>> =
            literals.map(|text| text.as_bytes().to_ascii_lowercase()).collect();
        let mut table = Box::new([0; SLOTS]);
        let mut anchors = HashMap::<u32, Vec<Anchor>>::default();
        for (literal, text) in literals.iter().enumerate() {
            for offset in rarest_offsets(text, cost).into_iter().flatten() {
                for gram in grams_at(text, offset) {
                    table[slot(gram)] = 1;
                    anchors.entry(gram).or_default().push(Anchor { literal, offset });
                }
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
        while let Some(group) = text.get(at - 1..).and_then(<[u8]>::first_chunk::<{ GROUP + GRAM }>)
        {
            let test = |index: usize| {
                let start = index * STRIDE;
                self.table[slot(gram([
                    group[start],
                    group[start + 1],
                    group[start + 2],
                    group[start + 3],
                ]))]
            };
            let tests: [u8; GROUP / STRIDE] = std::array::from_fn(test);
            let mut passed = u64::from_le_bytes(tests);
            while passed != 0 {
                self.try_position(
                    text,
                    at + passed.trailing_zeros() as usize / 8 * STRIDE,
                    &mut found,
                );
                passed &= passed - 1;
            }
            at += GROUP;
        }
        for at in (at..text.len()).step_by(STRIDE) {
            self.try_position(text, at, &mut found);
        }
    }

    #[inline(never)]
    fn try_position(&self, text: &[u8], at: usize, found: &mut impl FnMut(usize, usize)) {
        let byte = |index: usize| text.get((at + index).wrapping_sub(1)).copied().unwrap_or(b'\n');
        let Some(anchors) = self.anchors.get(&gram(std::array::from_fn(byte))) else { return };
        let Some((before, after)) = text.split_at_checked(at) else { return };
        for anchor in anchors {
            let (head, tail) = self.literals[anchor.literal].split_at(anchor.offset);
            if leads(tail.iter(), after.iter()) && leads(head.iter().rev(), before.iter().rev()) {
                found(at, anchor.literal);
            }
        }
    }
}

/// Whether `text` begins with `literal`.
fn leads<'a>(literal: impl Iterator<Item = &'a u8>, text: impl Iterator<Item = &'a u8>) -> bool {
    let mut text = text.copied();
    let mut after_space = false;
    for &want in literal {
        let byte = if after_space && want != b' ' {
            text.find(|byte| !is_blank(*byte))
        } else {
            text.next()
        };
        after_space = want == b' ';
        if !byte
            .is_some_and(|byte| byte.to_ascii_lowercase() == want || after_space && is_blank(byte))
        {
            return false;
        }
    }
    true
}

/// The grams of a text whose second byte is the literal's at `offset`. One byte of them can lie
/// outside the literal and be anything, and a space can be a tab.
fn grams_at(literal: &[u8], offset: usize) -> Vec<u32> {
    let mut grams = vec![0];
    for index in 0..GRAM {
        let any: Vec<u8>;
        let choices = match literal.get((offset + index).wrapping_sub(1)) {
            Some(b' ') => b" \t",
            Some(byte) => std::slice::from_ref(byte),
            None => {
                any = (0..=u8::MAX).filter(|byte| byte & CASE_BITS as u8 != 0).collect();
                &any
            }
        };
        let extended =
            |gram: u32| choices.iter().map(move |byte| gram | u32::from(*byte) << (8 * index));
        grams = grams.into_iter().flat_map(extended).collect();
    }
    grams.into_iter().map(|gram| gram | CASE_BITS).collect()
}

/// An even and an odd offset. Both lie in one word if a word is long enough, since a run of blanks
/// between them could shift both grams off the even positions.
fn rarest_offsets(literal: &[u8], cost: impl Fn(u32) -> usize) -> Option<[usize; STRIDE]> {
    let cost_at =
        |offset: usize| match literal.get(offset.wrapping_sub(1)..).and_then(<[u8]>::first_chunk) {
            Some(bytes) => cost(gram(*bytes)),
            None if literal.len() > 2 * GRAM => usize::from(u16::MAX),
            None => grams_at(literal, offset).into_iter().map(&cost).sum(),
        };
    // A gram's two middle bytes are those at its offset and the next.
    let best_within = |start: usize, end: usize| {
        let best = |first| {
            (first..end.saturating_sub(1))
                .step_by(STRIDE)
                .map(|offset| (cost_at(offset), offset))
                .min()
        };
        let (one, other) = (best(start)?, best(start + 1)?);
        Some((one.0 + other.0, [one.1, other.1]))
    };
    let mut start = 0;
    let in_words = literal.split(|byte| *byte == b' ').filter_map(|word| {
        start += word.len() + 1;
        best_within(start - word.len() - 1, start - 1)
    });
    Some(in_words.min().or_else(|| best_within(0, literal.len()))?.1)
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

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn finds_what_a_plain_search_finds(
            literals in prop::collection::vec("[ab]{1,4}[ :]?[ab]{2,5}", 1..12),
            text in "([abAB]{1,6}[ :\n]){0,12}[ab]{0,5}",
        ) {
            let lower = text.to_lowercase();
            let expected: Vec<usize> = (0..literals.len()).filter(|index| lower.contains(&literals[*index])).collect();
            prop_assert_eq!(&found(&literals, &text, ""), &expected);
            prop_assert_eq!(&found(&literals, &text, &text), &expected);
        }
    }
}
