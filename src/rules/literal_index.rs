//! Finds in a line the literals of many patterns. An automaton of them all would take longer to
//! build than the rest of a short run.

use std::ops::Range;

use super::literals::SHORTEST;

const SLOT_BITS: u32 = 14;
const MULTIPLIER: u32 = 0x9e37_79b1;
/// Setting this bit makes an ASCII letter lower case.
const CASE_BITS: u32 = 0x2020_2020;

pub struct LiteralIndex {
    /// All literals, in lower case.
    text: String,
    /// In the order of their slots.
    literals: Vec<Literal>,
    users: Vec<usize>,
    /// The patterns that have no literal, and are tried on every text.
    always: Vec<usize>,
    /// A bit for each slot that has a literal.
    taken: Box<[u64; 1 << (SLOT_BITS - 6)]>,
}

struct Literal {
    slot: usize,
    /// Its first bytes and a mask for them, which tell most literals of one slot apart.
    head: (u64, u64),
    text: Range<usize>,
    users: Range<usize>,
}

/// By a text's first bytes.
fn slot(start: &[u8; SHORTEST]) -> usize {
    let gram = u32::from_le_bytes(*start) | CASE_BITS;
    (gram.wrapping_mul(MULTIPLIER) >> (u32::BITS - SLOT_BITS)) as usize
}

fn head(text: &[u8]) -> (u64, u64) {
    const CASES: u64 = u64::from_le_bytes([CASE_BITS as u8; _]);
    let (mut bytes, mut mask) = ([0; _], [0; _]);
    for ((byte, mask), own) in bytes.iter_mut().zip(&mut mask).zip(text) {
        (*byte, *mask) = (*own, u8::MAX);
    }
    let mask = u64::from_le_bytes(mask);
    ((u64::from_le_bytes(bytes) | CASES) & mask, mask)
}

impl LiteralIndex {
    /// Takes the literals of each pattern in turn.
    pub fn new<'a>(patterns: impl Iterator<Item = impl Iterator<Item = &'a str>>) -> Self {
        let (mut all, mut always) = (Vec::new(), Vec::new());
        for (number, literals) in patterns.enumerate() {
            let before = all.len();
            let placed = |it: &'a str| Some((slot(it.as_bytes().first_chunk()?), it, number));
            all.extend(literals.filter_map(placed));
            always.extend((all.len() == before).then_some(number));
        }
        all.sort_unstable();
        let (text, literals, users) = Default::default();
        let taken = Box::new([0; _]);
        let mut index = LiteralIndex { text, literals, users, always, taken };
        for alike in all.chunk_by(|a, b| a.1 == b.1) {
            let ((slot, literal, _), start, first) =
                (alike[0], index.text.len(), index.users.len());
            index.taken[slot / 64] |= 1 << (slot % 64);
            index.text.push_str(literal);
            index.users.extend(alike.iter().map(|(.., number)| number));
            let (text, users) = (start..index.text.len(), first..index.users.len());
            index.literals.push(Literal { slot, head: head(literal.as_bytes()), text, users });
        }
        index
    }

    pub fn literals(&self) -> impl ExactSizeIterator<Item = &str> {
        self.literals.iter().map(|literal| &self.text[literal.text.clone()])
    }

    /// The patterns that need the literal of this index.
    pub fn users_of(&self, literal: usize) -> &[usize] {
        self.literals.get(literal).map_or(&[], |literal| &self.users[literal.users.clone()])
    }

    /// Calls `found` with the index of each literal that the text holds, whatever its ASCII case.
    pub fn find(&self, text: &str, mut found: impl FnMut(usize)) {
        let text = text.as_bytes();
        for (at, slot) in text.array_windows().map(slot).enumerate() {
            if self.taken[slot / 64] >> (slot % 64) & 1 == 0 {
                continue;
            }
            let first = self.literals.partition_point(|literal| literal.slot < slot);
            let alike = self.literals[first..].iter().take_while(|literal| literal.slot == slot);
            let (start, _) = head(&text[at..]);
            for (index, literal) in
                (first..).zip(alike).filter(|(_, it)| start & it.head.1 == it.head.0)
            {
                let wanted = &self.text.as_bytes()[literal.text.clone()];
                let here = text.get(at..at + wanted.len());
                if here.is_some_and(|here| here.eq_ignore_ascii_case(wanted)) {
                    found(index);
                }
            }
        }
    }

    /// The patterns that could match this text or a part of it, in order.
    pub fn candidates(&self, text: &str) -> Vec<usize> {
        let mut numbers = self.always.clone();
        self.find(text, |literal| numbers.extend(self.users_of(literal)));
        numbers.sort_unstable();
        numbers.dedup();
        numbers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_gives_the_patterns_of_its_literals_and_those_that_have_none() {
        let patterns = [vec!["killed", "aborted"], vec![], vec!["killed by"], vec!["killed"]];
        let index = LiteralIndex::new(patterns.into_iter().map(Vec::into_iter));
        assert_eq!(index.candidates("was KILLED"), [0, 1, 3]);
        assert_eq!(index.candidates("Killed by a user"), [0, 1, 2, 3]);
        assert_eq!(index.candidates("kill"), [1]);
    }
}
