//! Reads the parallel stack view that Linaro DDT exports: a tree of calls, outermost first, in which
//! each row says how many processes, or which ranks, are there.

use super::draft::Draft;
use super::format::{Format, Mark, Reach, Row};
use super::found::Found;
use super::syntax::{Groups, place};
use crate::evidence::{ClassRole as Is, Frame, Named, ranks};
use crate::pattern::pattern;

pub const FORMAT: Format = Format {
    literals: &[
        "processes,threads,function",
        "processes,function",
        "processes threads function",
        "\"processes\",\"",
    ],
    opens: |text| {
        text.starts_with(|c: char| c.is_ascii_digit()) && text.ends_with(')') && text.contains(", ")
    },
    reach: Reach::Log,
    read,
};

/// A larger number is damage.
const MOST_PROCESSES_A_ROW: usize = 1 << 20;

struct Node<'a> {
    row: &'a Row<'a>,
    frame: Frame,
    is_own: bool,
    is_mpi_call: bool,
    /// The processes that no callee has accounted for, each with its rank if the row gives ranks.
    left: Vec<Option<u32>>,
    has_callee: bool,
}

fn read(rows: &[&Row], found: &mut Found) {
    let is_heading = |row: &&&Row| row.text.trim_start_matches('"').starts_with("Processes");
    let rows = Vec::from_iter(rows.iter().skip_while(|row| !is_heading(row)).filter_map(|row| {
        let columns = pattern!(
            r#"^(?:"(?<list>[\d,-]+)"|(?<who>[\d-]+))[, ](?:"?\d+"?[, ])?"?(?<indent> ?)"#,
            r#"(?<name>[^\d ].*?)(?: \((?<place>[^() ]+:\d+)\))?"?,*$"#
        );
        Some((*row, columns.captures(&row.text)?))
    }));
    let has_ranks = rows
        .iter()
        .any(|(_, it)| it.text("who").or(it.text("list")).is_some_and(|it| it.contains('-')));
    let is_indented = rows.iter().any(|(_, parts)| parts.text("indent").is_some());
    let mut path: Vec<Node> = Vec::new();
    for (row, parts) in &rows {
        let who = parts.text("who").or(parts.text("list")).unwrap_or_default();
        let left: Vec<_> = match has_ranks {
            true => ranks::parse(who).map(Some).take(MOST_PROCESSES_A_ROW).collect(),
            false => vec![None; who.parse().unwrap_or(0).min(MOST_PROCESSES_A_ROW)],
        };
        let frame = found.frame(&parts["name"], parts.text("place").and_then(place));
        let frame = Frame { log_line: Some(row.number), ..frame };
        let classes =
            found.classes.by(Named::Function, &frame) | found.classes.by(Named::File, &frame);
        let is_own = !Is::Runtime.is_in(classes) && !Is::Library.is_in(classes);
        let is_mpi_call = Is::MpiCall.is_in(classes);
        let node = Node { row, frame, is_own, is_mpi_call, left, has_callee: false };
        let is_root = is_indented && parts.text("indent").is_none();
        let depth = if is_root { 0 } else { caller(&path, &node).map_or(0, |at| at + 1) };
        unwind(&mut path, depth, found);
        if found.is_full {
            return;
        }
        if let Some(caller) = path.last_mut() {
            caller.has_callee = true;
            match has_ranks {
                true => caller.left.retain(|rank| node.left.binary_search(rank).is_err()),
                false => caller.left.truncate(caller.left.len() - node.left.len()),
            }
        }
        row.mark(Mark::Taken);
        path.push(node);
    }
    unwind(&mut path, 0, found);
}

/// A repaired line has lost the depth of its indent, so the numbers must tell whose callee it is:
/// the last row's, unless it completes an earlier branch or returns from a library to the program.
fn caller(path: &[Node], node: &Node) -> Option<usize> {
    let first = node.left.first()?;
    let has_room = |it: &Node| it.left.len() >= node.left.len() && it.left.contains(first);
    let last = path.iter().rposition(has_room)?;
    let branch = path[..last].iter().rposition(|it| it.has_callee && has_room(it));
    let returns = !path[last].is_own && (node.is_own || node.is_mpi_call);
    let is_part = path[last].left.len() > node.left.len();
    let completes = |at: &usize| is_part && path[*at].left.len() == node.left.len();
    branch.filter(|at| first.is_none() && (returns || completes(at))).or(Some(last))
}

/// Leaves the rows below `depth`. The processes that went no deeper than one of them stand there.
fn unwind(path: &mut Vec<Node>, depth: usize, found: &mut Found) {
    while let Some(node) = path.get(depth..).and_then(<[Node]>::last) {
        // A library's helper threads are trees of their own.
        for (rank, number) in node.left.iter().zip(1..).filter(|_| path.iter().any(|it| it.is_own))
        {
            let mut draft = Draft::open(node.row);
            draft.process.rank = *rank;
            // Reports that nothing tells apart are taken for one that was given twice.
            draft.thread.name = rank.is_none().then(|| format!("{number} of {}", node.left.len()));
            path.iter().rev().for_each(|it| draft.stack.push(it.frame.clone()));
            found.add(draft.finish());
            if found.is_full {
                break;
            }
        }
        path.pop();
    }
}
