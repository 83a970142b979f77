//! Collects a stack's frames, and forgets the middle of a very deep one.

use std::collections::VecDeque;

use super::frame::Frame;
use super::process::Thread;

pub struct Ends<T> {
    first: Vec<T>,
    last: VecDeque<T>,
    most_first: usize,
    most_last: usize,
    /// How many frames were left out, and before which index.
    omitted: Option<(u64, usize)>,
}

impl<T> Ends<T> {
    pub fn new(most_first: usize, most_last: usize) -> Self {
        Ends { first: Vec::new(), last: VecDeque::new(), most_first, most_last, omitted: None }
    }

    /// Makes room for so many frames at once.
    pub fn with_room(self, frames: usize) -> Self {
        Ends { first: Vec::with_capacity(frames.min(self.most_first)), ..self }
    }

    pub fn push(&mut self, frame: T) {
        if self.first.len() < self.most_first {
            return self.first.push(frame);
        }
        self.last.push_back(frame);
        if self.last.len() > self.most_last {
            self.last.pop_front();
            self.skip(1);
        }
    }

    /// Counts frames that are left out at this point.
    pub fn skip(&mut self, count: u64) {
        if count > 0 {
            self.omitted = Some((self.omitted().saturating_add(count), self.first.len()));
        }
    }

    fn omitted(&self) -> u64 {
        self.omitted.map_or(0, |(count, _)| count)
    }

    pub fn is_empty(&self) -> bool {
        self.first.is_empty()
    }

    /// How many frames deep it is so far, with those left out.
    pub fn depth(&self) -> u64 {
        self.omitted().saturating_add((self.first.len() + self.last.len()) as u64)
    }

    /// The end that came first.
    pub fn innermost(&self) -> &[T] {
        &self.first
    }

    pub fn last_mut(&mut self) -> Option<&mut T> {
        self.last.back_mut().or(self.first.last_mut())
    }

    /// The frames that were kept; how many were left out, and before which index.
    pub fn finish(mut self) -> (Vec<T>, Option<(u64, usize)>) {
        self.first.extend(self.last);
        (self.first, self.omitted)
    }
}

impl Ends<Frame> {
    /// For tools that print the outermost frame first.
    pub fn reversed(self) -> Self {
        let omitted = self.omitted();
        let mut stack: Self = self.last.into_iter().rev().collect();
        stack.skip(omitted);
        self.first.into_iter().rev().for_each(|frame| stack.push(frame));
        stack
    }

    pub fn into_thread(self, thread: Thread) -> Thread {
        let frames_omitted = self.omitted();
        let (mut frames, omitted) = self.finish();
        frames.shrink_to_fit();
        Thread { frames, frames_omitted, omitted_at: omitted.map(|(_, at)| at), ..thread }
    }
}

impl Default for Ends<Frame> {
    fn default() -> Self {
        Ends::new(Thread::INNERMOST_KEPT, Thread::OUTERMOST_KEPT)
    }
}

impl FromIterator<Frame> for Ends<Frame> {
    fn from_iter<T: IntoIterator<Item = Frame>>(frames: T) -> Self {
        let mut stack = Ends::default();
        frames.into_iter().for_each(|frame| stack.push(frame));
        stack
    }
}

#[cfg(test)]
mod tests {
    use super::Ends;

    #[test]
    fn the_middle_is_counted_and_dropped() {
        let mut ends = Ends::new(2, 1);
        (0..10).for_each(|frame| ends.push(frame));
        assert_eq!(ends.finish(), (vec![0, 1, 9], Some((7, 2))));
    }
}
