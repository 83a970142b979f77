//! Takes off the `>` marks of quoted mail, but not the `>` that closes a wrapped C++ template.

use super::frames;
use super::row::FileRow;

/// The text after at most `most` quote marks, and how many there were.
pub fn unquoted(text: &str, most: usize) -> (&str, usize) {
    let (mut rest, mut depth) = (text, 0);
    while depth < most {
        let Some(after) = rest.strip_prefix('>').or_else(|| rest.strip_prefix(" >")) else { break };
        rest = after.strip_prefix(' ').unwrap_or(after);
        depth += 1;
    }
    (rest, depth)
}

/// Takes off the marks that all rows share, so that what was quoted is seen as it was written.
pub fn strip_shared(rows: &mut [FileRow]) -> bool {
    let mut shared = usize::MAX;
    for row in rows.iter().filter(|row| !row.is_blank()) {
        shared = unquoted(&row.text, shared).1;
        if shared == 0 {
            return false;
        }
    }
    for row in rows.iter_mut() {
        row.keep_last(unquoted(&row.text, shared).0.len());
    }
    shared != usize::MAX
}

pub fn strip_each(rows: &mut [FileRow]) {
    if !rows.iter().any(|row| unquoted(&row.text, 1).1 > 0) {
        return;
    }
    // The depth of the frame that is being continued, and how many of its `<` are still open.
    let mut frame: Option<(usize, isize)> = None;
    for row in rows {
        let (mut rest, depth) = unquoted(&row.text, usize::MAX);
        if frames::opens(rest) {
            frame = Some((depth, 0));
        } else if let Some((depth, 1..)) = frame {
            rest = unquoted(&row.text, depth).0;
        }
        let goes_on =
            !rest.trim_ascii().is_empty() && !rest.starts_with("(gdb)") && !frames::ends(rest);
        frame = frame.filter(|_| goes_on).map(|(depth, open)| (depth, open + angle_balance(rest)));
        row.margin = row.text.len() - rest.len();
        row.keep_last(rest.len());
    }
}

fn angle_balance(text: &str) -> isize {
    let count = |mark: &str| text.matches(mark).count() as isize;
    count("<") - count(">") + count("->") - count("operator<")
}
