//! Brings the layouts of `qstat -f` (folded text, JSON and Torque's XML) to one `name = value` each.

use std::borrow::Cow;

use crate::pattern::pattern;
use crate::text::readers::format::{Row, contains_any};
use crate::text::readers::syntax::Groups;

/// A text, and the row in which it starts.
type Statement<'a> = (&'a Row<'a>, Cow<'a, str>);

/// Rows that are in none of these layouts pass unchanged.
pub fn plain<'a>(rows: &[&'a Row<'a>]) -> Vec<Statement<'a>> {
    let mut statements: Vec<Statement> = Vec::with_capacity(rows.len());
    // In JSON and XML, the list of resources that is open.
    let (mut is_markup, mut list) = (false, None);
    let mut fold_at = None;
    for row in rows {
        let text = row.text.as_str();
        is_markup |= contains_any(text, &["\"Jobs\":", "<Job_Id>"]);
        // qstat breaks a long value in mid-word (`prt_attr` in `qstat.c`). Of the values that are
        // read, only the comment grows that long.
        let is_rest = fold_at.take() == Some(row.number) && !text.contains(" = ");
        if is_rest || text.starts_with("comment = ") {
            fold_at = Some(row.number + 1);
        }
        match statements.last_mut() {
            Some((_, comment)) if is_rest => comment.to_mut().push_str(text),
            _ if is_markup && text.starts_with(['"', '{', '}', '<']) => {
                statements
                    .extend(markup(text, &mut list).into_iter().map(|text| (*row, text.into())));
            }
            _ => statements.push((row, text.into())),
        }
    }
    statements
}

fn markup(text: &str, list: &mut Option<String>) -> Vec<String> {
    let token = pattern!(
        r#"["<](?<list>resources_used|Resource_List)(?:": ?\{|>)"#,
        r#"|(?<end>\}|</(?:resources_used|Resource_List)>)"#,
        r#"|"(?<job>\d[^"]*)": ?\{|<Job_Id>(?<id>[^<]+)"#,
        r#"|"(?<key>\w+)": ?(?:"(?<string>[^"]*)"|(?<number>-?\d+))|<(?<tag>\w+)>(?<inside>[^<]+)"#
    );
    let mut statements = Vec::new();
    for parts in token.captures_iter(text) {
        let first = |names: &[&str]| names.iter().find_map(|name| parts.text(name));
        if first(&["list", "end"]).is_some() {
            *list = parts.owned("list");
        } else if let Some(job) = first(&["job", "id"]) {
            statements.push(format!("Job Id: {job}"));
        } else if let Some((name, value)) =
            first(&["key", "tag"]).zip(first(&["string", "number", "inside"]))
        {
            statements.push(match list {
                Some(list) => format!("{list}.{name} = {value}"),
                None => format!("{name} = {value}"),
            });
        }
    }
    statements
}
