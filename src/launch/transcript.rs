//! What is kept of a watched command's output: its start and its end, however long it runs.

use std::collections::VecDeque;

const HEAD_BYTES: usize = 1 << 20;
const TAIL_BYTES: usize = 8 << 20;
/// Dropped lines come back as empty ones, so that the later lines keep their numbers.
const MOST_LINES_RESTORED: usize = 8 << 20;

#[derive(Default)]
pub struct Transcript {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    pub dropped_bytes: u64,
    dropped_lines: usize,
}

impl Transcript {
    pub fn push(&mut self, bytes: &[u8]) {
        let (first, rest) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(first);
        for piece in rest.chunks(TAIL_BYTES) {
            let excess = (self.tail.len() + piece.len()).saturating_sub(TAIL_BYTES);
            let (front, back) = self.tail.as_slices();
            let (front, back) =
                (&front[..excess.min(front.len())], &back[..excess.saturating_sub(front.len())]);
            let lines = |bytes| memchr::memchr_iter(b'\n', bytes).count();
            self.dropped_lines += lines(front) + lines(back);
            self.dropped_bytes += excess as u64;
            self.tail.drain(..excess);
            self.tail.extend(piece);
        }
    }

    pub fn keeps_line_numbers(&self) -> bool {
        self.dropped_lines <= MOST_LINES_RESTORED
    }

    pub fn text(&self) -> Vec<u8> {
        let gap = vec![b'\n'; self.dropped_lines.min(MOST_LINES_RESTORED)];
        let (front, back) = self.tail.as_slices();
        [&self.head[..], &gap, front, back].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_middle_is_dropped_and_the_last_line_keeps_its_number() {
        let mut transcript = Transcript::default();
        let line = [&[b'x'; 999][..], b"\n"].concat();
        (0..20_000).for_each(|_| transcript.push(&line));
        transcript.push(b"the end");
        let text = transcript.text();
        assert!(text.len() < HEAD_BYTES + TAIL_BYTES + 20_000 && text.ends_with(b"the end"));
        assert_eq!(memchr::memchr_iter(b'\n', &text).count(), 20_000);
    }
}
