//! Decides which of the many lines that match one pattern are kept: the first, the novel and the last.

use std::collections::VecDeque;

use foldhash::HashSet;

/// Enough for rules to count distinct values and to collect ranks.
pub const FIRST_KEPT: u64 = 200;
/// After those, this many more that differ from all before in more than their numbers.
const NOVEL_KEPT: usize = 100;
pub const LAST_KEPT: usize = 20;

/// The lines of one pattern, each known by a `T`.
pub struct Repeats<T> {
    pub count: u64,
    shapes: HashSet<u64>,
    novel: usize,
    /// The latest of those that were not kept at once.
    pub last: VecDeque<T>,
}

impl<T> Default for Repeats<T> {
    fn default() -> Self {
        Repeats { count: 0, shapes: HashSet::default(), novel: 0, last: VecDeque::new() }
    }
}

impl<T> Repeats<T> {
    /// Counts a line, and says whether to keep it now. If not, it may still be among the `last`.
    pub fn admit(&mut self, shape: u64, line: impl FnOnce() -> T) -> bool {
        self.count += 1;
        let is_novel = self.novel < NOVEL_KEPT && self.shapes.insert(shape);
        if self.count <= FIRST_KEPT {
            return true;
        }
        if is_novel {
            self.novel += 1;
            return true;
        }
        if self.last.len() == LAST_KEPT {
            self.last.pop_front();
        }
        self.last.push_back(line());
        false
    }
}
