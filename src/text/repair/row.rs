//! A row of the user's file on its way to becoming a line.

/// Stands in a row's text where another row was joined to it. Input never holds it, since control
/// characters are removed first.
pub const JOINT: char = '\u{1f}';

const TAB_COLUMNS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct FileRow {
    pub number: u64,
    pub text: String,
    /// From a stamp that was taken off.
    pub time: Option<String>,
    /// That stamp as it was printed.
    pub stamp: String,
    /// How many columns of quote marks were taken off.
    pub margin: usize,
}

impl FileRow {
    pub fn new(number: u64, text: String) -> Self {
        Self { number, text, ..FileRow::default() }
    }

    /// A row from the same place in the file.
    pub fn part(&self, text: &str) -> Self {
        Self { text: text.into(), time: self.time.clone(), stamp: self.stamp.clone(), ..*self }
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim_ascii().is_empty()
    }

    pub fn is_indented(&self) -> bool {
        self.text.starts_with([' ', '\t'])
    }

    /// How wide the row was when it was wrapped, if it was.
    pub fn width(&self) -> usize {
        self.margin + columns(self.text.trim_ascii_end())
    }

    /// Drops all of the text but its last `length` bytes.
    pub fn keep_last(&mut self, length: usize) {
        self.text.drain(..self.text.len() - length);
    }

    pub fn join_word(&mut self, rest: &str) {
        self.text.push(' ');
        self.join_mid_word(rest);
    }

    pub fn join_mid_word(&mut self, rest: &str) {
        self.text.push(JOINT);
        self.text.push_str(rest);
    }
}

pub fn columns(text: &str) -> usize {
    if !text.contains('\t') {
        return text.chars().count();
    }
    let advance =
        |at: usize, c| if c == '\t' { (at + 1).next_multiple_of(TAB_COLUMNS) } else { at + 1 };
    text.chars().fold(0, advance)
}

pub fn last_word(text: &str) -> &str {
    text.split_ascii_whitespace().next_back().unwrap_or("").trim_start_matches(JOINT)
}

/// Splits off the digits that `text` starts with, if there are any.
pub fn digits(text: &str) -> Option<(&str, &str)> {
    let count = text.bytes().take_while(u8::is_ascii_digit).count();
    (count > 0).then(|| text.split_at(count))
}
