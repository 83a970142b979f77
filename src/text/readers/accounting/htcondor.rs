//! Reads HTCondor's job event log, as `condor_event.cpp` writes it.

use super::record::{Record, Records, Topic};
use crate::pattern::pattern;
use crate::text::readers::format::{Format, Reach, Row, starts_with_any};
use crate::text::readers::found::Found;
use crate::text::readers::syntax::{Groups, after, between, number_after};

pub const FORMAT: Format = Format {
    literals: &[
        "job executing on host:",
        "termination (return value ",
        "abnormal termination (signal ",
        "job was held.",
        "job was released.",
        "job was evicted.",
        "job was aborted",
        "shadow exception!",
        "job file not executable.",
    ],
    opens: |text| {
        text.get(3..5) == Some(" (") && text.starts_with('0')
            || starts_with_any(text, &["...", "(0) ", "(1) ", "Code "])
    },
    reach: Reach::Log,
    read,
};

const MEBIBYTE: u64 = 1 << 20;

/// `012 (4410.000.000) 2026-03-04 10:15:42 Job was held.` gives the event's number and the job.
fn heading(text: &str) -> Option<(u8, String)> {
    let parts =
        pattern!(r"^(?<event>0\d\d) \((?<cluster>\d+)\.(?<process>\d+)\.\d+\) ").captures(text)?;
    let (cluster, process): (u64, u64) = (parts.number("cluster")?, parts.number("process")?);
    Some((parts.number("event")?, format!("{cluster}.{process}")))
}

fn read(rows: &[&Row], found: &mut Found) {
    let mut records = Records::default();
    for event in rows.chunk_by(|_, next| heading(&next.text).is_none()) {
        let Some((first, body)) = event.split_first() else { continue };
        let Some((number, job)) = heading(&first.text) else { continue };
        let body = body.split(|row| row.text == "...").next().unwrap_or_default();
        records.turn_to(&job);
        let record = records.current();
        // The numbers are those of `ULogEventNumber`.
        match number {
            1 | 13 => record.restart(),
            2 => stopped(record, "unstarted", first, None),
            4 => {
                let reason = body.iter().find(|row| row.text.starts_with("Reason: "));
                stopped(record, "evicted", first, reason);
            }
            5 => terminated(record, body),
            7 | 24 => stopped(record, "lost", first, body.first()),
            // A held job is removed in the end, and the hold says why.
            9 if record.state.as_deref() == Some("held") => {}
            9 => stopped(record, "removed", first, body.first()),
            12 => {
                stopped(record, "held", first, body.first());
                let code = |row: &&Row| {
                    between(row.text.strip_prefix("Code")?, " ", " Subcode")?.parse().ok()
                };
                record.reason_code = body.iter().find_map(code);
            }
            _ => {}
        }
    }
    records.finish("HTCondor", found);
}

fn stopped(record: &mut Record, state: &str, heading: &Row, reason: Option<&&Row>) {
    record.restart();
    record.state = Some(state.into());
    record.cite(Topic::State, reason.map_or(heading, |row| row).citation());
    if let Some(text) = reason.map(|row| row.text.trim_start_matches("Reason: ")) {
        record.by = between(text, "(by user ", ")").map(Into::into);
        record.reason = Some(text.trim_end_matches('.').into());
    }
}

fn terminated(record: &mut Record, body: &[&Row]) {
    record.restart();
    for row in body {
        let status = number_after(&row.text, "Normal termination (return value ");
        let signal = number_after(&row.text, "Abnormal termination (signal ");
        if status.is_some() || signal.is_some() {
            (record.status, record.signal) = (status, signal);
            record.cite(Topic::Status, row.citation());
        }
        // The columns are usage, request and allocation; the first is blank if it was not measured.
        let cells = after(&row.text, "Memory (MB) : ").into_iter().flat_map(|rest| rest.split(' '));
        let sizes: Vec<u64> =
            cells.filter_map(|cell| cell.parse::<u64>().ok()?.checked_mul(MEBIBYTE)).collect();
        if let [used, _, allocated] = sizes[..] {
            record.measure(Topic::MemoryUsed, Some(used), row.citation());
            record.measure(Topic::MemoryLimit, Some(allocated), row.citation());
        }
    }
}
