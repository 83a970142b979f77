//! Reads `qstat -xf`, `tracejob`, accounting logs and epilogues of PBS Pro, OpenPBS and Torque.

use super::record::{Record, Topic};
use super::units;
use crate::pattern::pattern;
use crate::text::readers::format::{Format, Row, Scope, contains_any, starts_with_any};
use crate::text::readers::found::Found;
use crate::text::readers::syntax::{Groups, after};

pub const FORMAT: Format = Format {
    literals: &["exit_status", "exit status:", "resources_used.", "job deleted at request of"],
    opens: |text| {
        starts_with_any(
            text,
            &["resources_used.", "Resource_List.", "Exit_status", "exit_status", "Job Id:"],
        )
    },
    scope: Scope::Log,
    read,
};

fn read(rows: &[&Row], found: &mut Found) {
    let mut record = Record::default();
    let mut is_pbs = false;
    for row in rows {
        let text = row.text.as_str();
        let heading = starts_with_any(text, &["Job Id:", "Job: "]) || text.contains(";E;");
        if heading
            && let Some(job) = pattern!(r"(?:Job(?: Id)?: |;E;)(?<job>\d[^ ;]*)")
                .captures(text)
                .and_then(|parts| parts.owned("job"))
        {
            if record.job.as_ref().is_some_and(|known| *known != job) {
                std::mem::take(&mut record).finish("PBS", found);
            }
            (record.job, is_pbs) = (Some(job), true);
        }
        if contains_any(text, &["walltime", "Walltime", "mem", "Memory "]) {
            is_pbs |= resources(row, &mut record);
        }
        if contains_any(text, &["xit_status", "Exit Status", "Exit status:"]) {
            let status = pattern!(r#"(?:xit_status"? ?[=:]|Exit [Ss]tatus ?:) ?(?<status>-?\d+)"#)
                .captures(text);
            if let Some(status) = status.and_then(|parts| parts.number("status")) {
                record.status = Some(status);
                record.cite(Topic::Status, row.citation());
                is_pbs |= text.contains("Exit_status");
            }
        }
        let deleted = ["deleted at request of ", " and terminated by "]
            .iter()
            .find_map(|mark| after(text, mark));
        if let Some(by) =
            deleted.and_then(|rest| rest.split(' ').next()).filter(|by| by.contains('@'))
        {
            (record.state, record.by) = (Some("deleted".into()), Some(by.into()));
            record.cite(Topic::State, row.citation());
            is_pbs = true;
        }
    }
    // Other programs print an exit status too.
    if is_pbs {
        record.finish("PBS", found);
    }
}

/// `resources_used.mem = 9120kb`, `Resource_List.walltime=06:00:00`, an epilogue's
/// `Limits: mem=4gb,walltime=12:00:00`, and its `Walltime Used: 00:47:31`.
fn resources(row: &Row, record: &mut Record) -> bool {
    let text = row.text.to_ascii_lowercase();
    let setting = pattern!(
        r"(?:(?<list>resources_used|resource_list)\.|\b)(?<name>walltime|v?mem)(?:ory)?",
        r"(?: (?<word>used|requested):| ?=) ?(?<value>\d[\w:.]*)"
    );
    let mut is_any = false;
    for parts in setting.captures_iter(&text) {
        let label = parts
            .text("list")
            .or(parts.text("word"))
            .or(text.split_once(':').map(|(label, _)| label));
        let is_limit = match label {
            Some(label) if contains_any(label, &["list", "limit", "requested"]) => true,
            Some(label) if contains_any(label, &["used", "resources"]) => false,
            _ => continue,
        };
        let value = parts.text("value").unwrap_or_default();
        let (usage, amount, topics) = match parts.text("name") {
            Some("walltime") => {
                (&mut record.time, units::seconds(value), [Topic::TimeUsed, Topic::TimeLimit])
            }
            Some("mem") => {
                (&mut record.memory, units::bytes(value), [Topic::MemoryUsed, Topic::MemoryLimit])
            }
            _ => {
                let usage = &mut record.virtual_memory;
                *(if is_limit { &mut usage.limit } else { &mut usage.used }) = units::bytes(value);
                continue;
            }
        };
        *(if is_limit { &mut usage.limit } else { &mut usage.used }) = amount;
        record.cite(topics[usize::from(is_limit)], row.citation());
        is_any = true;
    }
    is_any
}
