//! Reads the `.cobaltlog` in which Cobalt's queue manager (`cqm.py`) says how a job ended.

use super::record::{Records, Topic};
use crate::pattern::pattern;
use crate::text::readers::format::{Format, Reach, Row};
use crate::text::readers::found::Found;
use crate::text::readers::syntax::{Groups, number_after};

pub const FORMAT: Format = Format {
    literals: &["; initiating job ", "user delete "],
    opens: |text| text.starts_with("Jobid: "),
    reach: Reach::Log,
    read,
};

fn read(rows: &[&Row], found: &mut Found) {
    let ending = pattern!(
        r"Info: task completed normally with an exit code of (?<status>-?\d+)",
        r"|Info: (?<timeout>maximum execution time exceeded)|ERROR: (?<unstarted>execution failure);",
        r"|Info: (?:user|forced) delete (?:requested|with signal)(?:.* by user '?(?<by>[\w.-]+))?"
    );
    let mut records = Records::default();
    let mut start = None;
    for row in rows {
        if let Some(job) = row.text.strip_prefix("Jobid: ") {
            records.turn_to(job);
        }
        let record = records.current();
        start = number_after::<u64>(&row.text, "COBALT_STARTTIME=").or(start);
        if let Some(end) = number_after::<u64>(&row.text, "COBALT_ENDTIME=") {
            let limit = start.and_then(|start| end.checked_sub(start));
            record.measure(Topic::TimeLimit, limit, row.citation());
        }
        let Some(parts) = ending.captures(&row.text) else { continue };
        if let Some(status) = parts.number("status") {
            record.status = Some(status);
            record.cite(Topic::Status, row.citation());
        } else if record.state.is_none() {
            let state =
                ["timeout", "unstarted"].into_iter().find(|name| parts.text(name).is_some());
            (record.state, record.by) =
                (Some(state.unwrap_or("deleted").into()), parts.owned("by"));
            record.cite(Topic::State, row.citation());
        }
    }
    records.finish("Cobalt", found);
}
