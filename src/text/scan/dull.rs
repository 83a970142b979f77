//! Knows the lines that a log prints again and again, and that are not wanted whatever their digits.
//! To recognise one takes a fraction of the time that it takes to search it.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use crate::evidence::shape;
use crate::text::filter::Filter;

/// The start of each block is searched all the same, since a rule may ask how large a figure is.
const ALWAYS_SEARCHED_BYTES: usize = 2 << 10;
/// So much of a block shows whether it has enough dull lines to repay the look.
const PROBE_BYTES: usize = 8 << 10;

pub struct Dull {
    /// Hashes of lines with each digit made 0.
    forms: HashSet<u64>,
    /// The literals that have digits, in the same form.
    with_digits: Filter,
}

impl Dull {
    pub fn new<'a>(literals: impl Iterator<Item = &'a str>) -> Self {
        // One without a letter would fit any figure or date.
        let with_digits =
            literals.filter(|it| it.contains(char::is_numeric) && it.contains(char::is_alphabetic));
        let forms = with_digits.map(|text| text.replace(|it: char| it.is_ascii_digit(), "0"));
        let forms = Vec::from_iter(forms);
        let with_digits = Filter::new(forms.iter().map(String::as_str), &[]);
        Dull { forms: HashSet::default(), with_digits }
    }

    /// Learns the lines that `text` repeats. `is_wanted` is asked of those in which `filter` finds a literal.
    pub fn learn(&mut self, text: &[u8], filter: &Filter, is_wanted: impl Fn(&[u8]) -> bool) {
        let zeroed = Vec::from_iter(with_digits_as(b'0', text));
        let mut alike = HashMap::<u64, Vec<Range<usize>>>::default();
        for line in lines(&zeroed, 0) {
            alike.entry(form(&zeroed[line.clone()])).or_default().push(line);
        }
        alike.retain(|form, _| !self.forms.contains(form));
        for (form, lines) in alike {
            let [first, .., last] = &lines[..] else { continue };
            let (line, zeroed) = (&text[first.clone()], &zeroed[first.clone()]);
            let has_a_code = || {
                shape::with_codes(zeroed)
                    != shape::with_codes(&Vec::from_iter(with_digits_as(b'1', line)))
            };
            let may_be_wanted = self.with_digits.is_in(zeroed)
                || filter.is_in(line)
                    && (has_a_code() || is_wanted(line) || is_wanted(&text[last.clone()]));
            self.forms.extend((!may_be_wanted).then_some(form));
        }
    }

    /// The stretches of whole lines that are left to search.
    pub fn others(&self, text: &[u8], zeroed: &mut Vec<u8>) -> Vec<Range<usize>> {
        let mut stretches = Vec::new();
        let (mut start, mut dull_bytes) = (0, 0);
        zeroed.clear();
        zeroed.extend(with_digits_as(b'0', text));
        for line in lines(zeroed, ALWAYS_SEARCHED_BYTES) {
            if self.forms.contains(&form(&zeroed[line.clone()])) {
                stretches.extend((start < line.start).then_some(start..line.start));
                (start, dull_bytes) = (line.end + 1, dull_bytes + line.len());
            } else if line.start > PROBE_BYTES + 2 * dull_bytes {
                break;
            }
        }
        stretches.push(start..text.len());
        stretches
    }
}

fn with_digits_as(digit: u8, text: &[u8]) -> impl Iterator<Item = u8> {
    text.iter().map(move |byte| if byte.is_ascii_digit() { digit } else { *byte })
}

fn form(zeroed: &[u8]) -> u64 {
    FixedState::default().hash_one(zeroed)
}

/// The lines between two line feeds, from an offset on.
fn lines(text: &[u8], from: usize) -> impl Iterator<Item = Range<usize>> {
    let rest = text.get(from..).unwrap_or_default();
    let mut ends = memchr::memchr_iter(b'\n', rest).map(move |at| from + at);
    let mut previous = ends.next().unwrap_or_default();
    ends.map(move |end| std::mem::replace(&mut previous, end) + 1..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether `later` is searched in a log that has printed `usual` all along.
    fn is_searched(usual: &str, later: &str) -> bool {
        let literals = || ["error", "signal 9"].into_iter();
        let (mut dull, start) = (Dull::new(literals()), format!("{usual}\n").repeat(500));
        dull.learn(start.as_bytes(), &Filter::new(literals(), &[]), |line| {
            line.starts_with(b"fatal")
        });
        let text = format!("{start}{later}\n");
        dull.others(text.as_bytes(), &mut Vec::new()).iter().any(|it| it.contains(&start.len()))
    }

    #[test]
    fn a_usual_line_is_passed_over_unless_its_digits_could_matter() {
        assert!(!is_searched("step 12 of 90", "step 13 of 90"));
        assert!(!is_searched("sum of errors 1.25e-09", "sum of errors 7.50e-11"));
        assert!(is_searched("sum of errors 1.25e-09", "sum of errors -nan"));
        assert!(is_searched("ended with error 0", "ended with error 5"));
        assert!(is_searched("ended by signal 0", "ended by signal 9"));
        assert!(is_searched("fatal error at 1.25e-09", "fatal error at 7.50e-11"));
    }
}
