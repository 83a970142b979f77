//! Removes what stands around and between pasted lines: pager prompts and code fences.

use super::row::FileRow;

const PROMPT_START: &str = "--Type <";
/// gdb's prompts before and since version 8.2, from `PROMPT_START` on.
const PROMPTS: [&str; 2] = [
    "--Type <return> to continue, or q <return> to quit---",
    "--Type <RET> for more, q to quit, c to continue without paging--",
];
/// Markdown's and Jira's.
const FENCES: [&str; 3] = ["```", "{noformat}", "{code}"];

pub fn remove(rows: Vec<FileRow>) -> Vec<FileRow> {
    let mut kept = Vec::with_capacity(rows.len());
    let mut rows = rows.into_iter().peekable();
    while let Some(mut row) = rows.next() {
        remove_fence(&mut row.text);
        if row.text.contains(PROMPT_START) {
            let whole = |next: &FileRow| format!("{} {}", row.text.trim_ascii_end(), next.text);
            let is_rest = |next: &FileRow| without_prompt(&whole(next)).is_some();
            let wrapped = || without_prompt(&whole(&rows.next_if(is_rest)?));
            row.text = without_prompt(&row.text).or_else(wrapped).unwrap_or(row.text);
            // The prompt may stand in the middle of a frame, so it leaves no blank row.
            if row.is_blank() {
                continue;
            }
        }
        kept.push(row);
    }
    kept
}

fn without_prompt(text: &str) -> Option<String> {
    let text = text.replace(super::row::JOINT, "");
    let (before, after) = PROMPTS.iter().find_map(|prompt| text.split_once(prompt))?;
    let is_answer = matches!(after.trim_ascii(), "c" | "q");
    Some([before.trim_end_matches('-'), if is_answer { "" } else { after }].concat())
}

fn remove_fence(text: &mut String) {
    let trimmed = text.trim_ascii();
    for fence in FENCES {
        let inside = match (trimmed.strip_prefix(fence), trimmed.strip_suffix(fence)) {
            // One word after an opening fence names a language.
            (Some(after), _) if !after.trim_ascii().contains(' ') => "",
            (Some(after), _) => after.trim_end_matches(fence),
            (None, Some(before)) => before,
            (None, None) => continue,
        };
        *text = inside.into();
        return;
    }
}
