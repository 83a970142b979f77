//! Reads `qstat -xf`, `tracejob`, accounting logs and epilogues of PBS Pro, OpenPBS and Torque.

use super::qstat;
use super::record::{Record, Records, Topic};
use crate::pattern::pattern;
use crate::text::readers::format::{Format, Reach, Row, contains_any, starts_with_any};
use crate::text::readers::found::Found;
use crate::text::readers::syntax::Groups;
use crate::units;

pub const FORMAT: Format = Format {
    literals: &[
        "exit_status",
        "exit status:",
        "resources_used.",
        "job deleted at request of",
        ";requestor=",
    ],
    opens: |text| {
        starts_with_any(
            text,
            &["resources_used.", "Resource_List.", "Exit_status", "exit_status", "Job Id:"],
        )
    },
    reach: Reach::Log,
    read,
};

/// What only one of the two families prints. They give -10 to -13 different meanings.
const DIALECTS: [(&str, &[&str]); 2] = [("PBS Pro", &OF_PBS_PRO), ("Torque", &OF_TORQUE)];
const OF_PBS_PRO: [&str; 4] =
    ["Exit_status = ", "resources_used.cpupercent", "resources_used.ncpus", "exec_vnode"];
const OF_TORQUE: [&str; 4] =
    ["exit_status = ", "resources_used.energy_used", "total_execution_slots", "state COMPLETE"];

fn read(rows: &[&Row], found: &mut Found) {
    let mut records = Records::default();
    let mut is_pbs = false;
    for (row, text) in qstat::plain(rows) {
        is_pbs |= heading(&text, &mut records);
        let record = records.current();
        let dialect = || DIALECTS.iter().find(|(_, marks)| contains_any(&text, marks));
        record.dialect = record.dialect.or_else(|| Some(dialect()?.0));
        if contains_any(&text, &["walltime", "Walltime", "mem", "Memory "]) {
            is_pbs |= resources(row, &text, record);
        }
        if contains_any(&text, &["xit_status", "Exit Status", "Exit status:"]) {
            let status = pattern!(r#"(?:xit_status"? ?[=:]|Exit [Ss]tatus ?:) ?(?<status>-?\d+)"#)
                .captures(&text);
            if let Some(status) = status.and_then(|parts| parts.number("status")) {
                record.status = Some(status);
                record.cite(Topic::Status, row.citation());
                is_pbs |= text.contains("Exit_status");
            }
        }
        if let Some(by) = deleted_by(&text) {
            (record.state, record.by) = (Some("deleted".into()), Some(by));
            record.cite(Topic::State, row.citation());
            is_pbs = true;
        }
    }
    // Other programs print an exit status too.
    if is_pbs {
        records.finish("PBS", found);
    }
}

/// `Job Id: 44.head`, tracejob's `Job: 44.head`, a daemon's `…;Job;44.head;…`, and the accounting
/// log's `TIME;S;44.head;…`, whose letter is the kind of event.
fn heading(text: &str, records: &mut Records) -> bool {
    let may_be = text.starts_with("Job") || text.contains(';');
    let heading = pattern!(r"(?:^Job(?: Id)?: |;Job;|:\d\d;(?<event>[A-Za-z]);)(?<job>\d[^ ;|]*)");
    let Some(parts) = may_be.then(|| heading.captures(text)).flatten() else { return false };
    records.turn_to(parts.text("job").unwrap_or_default());
    if parts.text("event") == Some("S") {
        records.current().restart();
    }
    true
}

/// A fold in the `comment` may have swallowed any blank.
fn deleted_by(text: &str) -> Option<String> {
    let deletion = pattern!(
        r"(?:deleted at request of |and ?terminated ?by ?|(?:;D;[^;]+;| A )requestor=)",
        r"(?<by>[^ @]+@[\w.-]*\w)"
    );
    text.contains('@').then(|| deletion.captures(text))??.owned("by")
}

/// `resources_used.mem = 9120kb`, `Resource_List.walltime=06:00:00`, an epilogue's
/// `Limits: mem=4gb,walltime=12:00:00`, and its `Walltime Used: 00:47:31`.
fn resources(row: &Row, text: &str, record: &mut Record) -> bool {
    let text = text.to_ascii_lowercase();
    let heading = text.split_once(':').map(|(start, _)| start).filter(|start| !start.contains('='));
    let setting = pattern!(
        r"(?:(?<list>resources_used|resource_list)\.|\b)(?<name>walltime|v?mem)(?:ory)?",
        r"(?: (?<word>used|requested):| ?=) ?(?<value>\d[\w:.]*)"
    );
    let mut is_any = false;
    for parts in setting.captures_iter(&text) {
        // In `select=4:ncpus=32:mem=16gb` the memory is that of one chunk, not of the job.
        let before = text[..parts.get_match().start()].strip_suffix(':');
        let is_of_a_chunk = before.is_some() && before != heading;
        let label =
            parts.text("list").or(parts.text("word")).or(heading.filter(|_| !is_of_a_chunk));
        let is_limit = match label {
            Some(label) if contains_any(label, &["list", "limit", "requested"]) => true,
            Some(label) if contains_any(label, &["used", "resources"]) => false,
            _ => continue,
        };
        let value = parts.text("value").unwrap_or_default();
        let (amount, used, limit) = match parts.text("name") {
            Some("walltime") => (units::seconds(value), Topic::TimeUsed, Topic::TimeLimit),
            Some("mem") => (units::bytes(value), Topic::MemoryUsed, Topic::MemoryLimit),
            _ => (units::bytes(value), Topic::VirtualUsed, Topic::VirtualLimit),
        };
        record.measure(if is_limit { limit } else { used }, amount, row.citation());
        is_any |= used != Topic::VirtualUsed;
    }
    is_any
}
