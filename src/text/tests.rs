//! What is kept of small and large logs, and what happens at the limits.

use std::io::{self, Read};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::repeats::{FIRST_KEPT, LAST_KEPT};
use super::*;
use crate::evidence::{ClassSet, Classifier, Named};

/// Wants lines that end in `exit code 9`.
struct ExitCodeNine;

impl Wanted for ExitCodeNine {
    fn literals(&self) -> Vec<&str> {
        vec!["exit code"]
    }

    fn vocabulary(&self) -> super::Vocabulary {
        Default::default()
    }

    fn mark_asides(&self, _: &mut [Line]) {}

    fn pattern_of(&self, _: usize, line: &Line) -> Option<usize> {
        line.text.ends_with("exit code 9").then_some(0)
    }

    fn patterns_of(&self, line: &Line) -> Vec<usize> {
        Vec::from_iter(self.pattern_of(0, line))
    }

    fn classifier(&self) -> &dyn Classifier {
        self
    }
}

impl Classifier for ExitCodeNine {
    fn classes(&self, _: Named, _: &str) -> ClassSet {
        0
    }
}

fn read_up_to(stream: impl Read + Send, most_bytes: u64) -> Evidence {
    let wanted = ExitCodeNine;
    Reader::new(&wanted).read_stream("job.out", Box::new(stream), most_bytes)
}

fn read(text: impl AsRef<[u8]>) -> Log {
    read_up_to(text.as_ref(), u64::MAX).logs.remove(0)
}

const LARGE: u64 = 60_000;

/// A log in which line N says `step N`, but for the lines that `special` gives.
fn log(length: u64, special: impl Fn(u64) -> Option<&'static str>) -> String {
    let line = |number| {
        format!(
            "7: step {number} {}\n",
            special(number).unwrap_or("went by with nothing to report at all")
        )
    };
    (1..=length).map(line).collect()
}

#[test]
fn a_log_of_any_size_keeps_its_head_its_tail_and_the_context_of_a_match() {
    for length in [100, LARGE] {
        let middle = length / 2;
        let text = log(length, |number| (number == middle).then_some("exit   code 9"));
        assert_eq!(text.len() > SMALL_BYTES, length == LARGE);
        let log = read(text);
        let numbers: Vec<u64> = log.lines.iter().map(|line| line.number).collect();
        let expected: Vec<u64> =
            (1..=5).chain(middle - 5..=middle + 5).chain(length - 29..=length).collect();
        assert_eq!((log.length, numbers), (length, expected));
    }
}

#[test]
fn matches_and_their_context_keep_their_numbers_across_blocks() {
    let is_match = |number| (4900..5600).contains(&number) && number % 7 == 0;
    let log = read(log(LARGE, |number| {
        is_match(number).then_some("went by with nothing, then exit code 9")
    }));
    assert!(log.lines.iter().all(|line| line.text.starts_with(&format!("step {} ", line.number))));
    assert_eq!(log.lines.iter().filter(|line| (4900..5593).contains(&line.number)).count(), 693);
}

#[test]
fn repeats_keep_the_first_the_novel_the_last_and_their_count() {
    for length in [1000, 2 * LARGE] {
        let novel = length / 2;
        let log = read(log(length, |number| {
            Some(if number == novel { "odd exit code 9" } else { "exit code 9" })
        }));
        assert!(log.lines.len() < FIRST_KEPT as usize + 3 * LAST_KEPT);
        assert!(log.lines.iter().any(|line| line.number == novel));
        assert_eq!(log.lines.iter().map(|line| 1 + line.repeats).sum::<u64>(), length);
    }
}

#[test]
fn one_match_is_found_among_many_lines_that_differ_only_in_a_code() {
    let log = read(log(2 * LARGE, |number| {
        Some(if number == LARGE { "exit code 9" } else { "exit code 0" })
    }));
    assert!(log.lines.iter().any(|line| line.number == LARGE));
}

#[test]
fn the_ordinary_lines_that_were_dropped_are_counted_in_a_log_of_any_size() {
    for length in [100, LARGE] {
        let log = read(log(length, |number| (number == 50).then_some("exit code 9")) + "\n\nend\n");
        let dropped = log.lines.windows(2).map(|pair| pair[1].ordinary_dropped(&pair[0]));
        assert_eq!(dropped.sum::<u64>() + log.lines.len() as u64, length + 1);
    }
}

#[test]
fn a_match_is_found_in_one_enormous_line() {
    let filler = "word ".repeat(SMALL_BYTES / 4);
    let evidence =
        read_up_to(format!("first\n{filler}\rexit code 9\r{filler}\nlast").as_bytes(), u64::MAX);
    let log = &evidence.logs[0];
    assert!(log.lines.iter().any(|line| (line.number, line.text.as_str()) == (2, "exit code 9")));
    assert_eq!((log.length, evidence.warnings[0].code.clone()), (3, WarningCode::LineTruncated));
}

#[test]
fn utf_16_reads_the_same_in_either_order() {
    let text = "é 🙂 exit code 9\n".repeat(9000);
    for (mark, order) in
        [("\u{feff}", u16::to_le_bytes as fn(u16) -> [u8; 2]), ("\u{feff}", u16::to_be_bytes)]
    {
        let bytes: Vec<u8> = [mark, &text].concat().encode_utf16().flat_map(order).collect();
        assert_eq!(read(bytes).lines, read(&text).lines);
    }
}

#[test]
fn an_endless_stream_ends_at_the_limit_with_a_warning() {
    let evidence = read_up_to(io::repeat(b'\n'), 3 << 20);
    assert_eq!(evidence.warnings[0].code, WarningCode::LogTruncated);
}

#[test]
fn what_came_before_a_read_error_is_reported() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("bad sector"))
        }
    }
    for length in [1, 100, LARGE] {
        let evidence = read_up_to(log(length, |_| None).as_bytes().chain(Broken), u64::MAX);
        assert_eq!(evidence.logs[0].length, length);
        assert!(evidence.warnings[0].message.ends_with("bad sector"));
    }
}

/// Pieces of all that the repairs look for, so that chance brings them together.
const PIECES: [&str; 40] = [
    "\n",
    "\n",
    "\n",
    "\r",
    " ",
    "  ",
    "\t",
    "> ",
    "<",
    ">",
    "<br>",
    "</p>",
    "<font a=",
    "&lt;",
    "&#31;",
    "=",
    "=3D",
    "=0A",
    "Â",
    "Ã",
    "é",
    "\x1b[",
    "0m",
    "[",
    "]",
    "(",
    ")",
    ":",
    "12",
    "#1 ",
    "0x1 in ",
    " at f.c:1",
    "[n1:00123] ",
    "[1,2]<stderr>:",
    "[rank1]:",
    "2024-05-07T21:02:19",
    "May  7 ",
    "```",
    "--Type <",
    "some words that fill a row nearly to its very end, as mail has",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_text_gives_clean_lines_in_order(pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..120)) {
        let log = read(pieces.concat());
        prop_assert!(log.lines.is_sorted_by_key(|line| line.number));
        for line in &log.lines {
            prop_assert!((1..=log.length).contains(&line.number));
            prop_assert!(!line.text.is_empty() && !line.text.contains(char::is_control) && !line.text.contains("  "));
            prop_assert!(line.joints.iter().all(|joint| line.text.is_char_boundary(*joint)));
        }
    }
}
