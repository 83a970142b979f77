//! Reads Grid Engine's `qacct -j`.

use super::record::{Record, Topic};
use crate::text::readers::format::{Format, Reach, Row, starts_with_any};
use crate::text::readers::found::Found;
use crate::text::readers::syntax::{after, leading_number};
use crate::units;
use crate::words::first_word;

pub const FORMAT: Format = Format {
    literals: &["ru_wallclock", "maxvmem "],
    opens: |text| {
        starts_with_any(text, &["jobnumber ", "exit_status ", "ru_", "maxvmem ", "category "])
    },
    reach: Reach::Log,
    read,
};

fn read(rows: &[&Row], found: &mut Found) {
    let mut record = Record::default();
    let mut slots = 1;
    for row in rows {
        let (key, value) = row.text.split_once(' ').unwrap_or_default();
        match key {
            // Requests that stand before the first record are the job script's.
            "qname" if record.status.is_some() => finish(std::mem::take(&mut record), slots, found),
            "jobnumber" => record.job = Some(value.into()),
            "hostname" => record.nodes = Some(value.into()),
            "slots" => slots = value.parse().unwrap_or(1),
            "deleted_by" if value != "NONE" => {
                (record.state, record.by) = (Some("deleted".into()), Some(value.into()))
            }
            // `failed 37 : qmaster enforced h_rt, h_cpu, or h_vmem limit`
            "failed" if leading_number::<u32>(value).is_some_and(|(code, _)| code > 0) => {
                record.state.get_or_insert(value.replacen(" :", ":", 1));
                record.cite(Topic::State, row.citation());
            }
            "exit_status" => {
                record.status = first_word(value).parse().ok();
                record.cite(Topic::Status, row.citation());
            }
            "ru_wallclock" => {
                record.measure(Topic::TimeUsed, units::seconds(value), row.citation())
            }
            "maxvmem" => record.measure(Topic::VirtualUsed, units::bytes(value), row.citation()),
            _ => requests(row, &mut record),
        }
    }
    finish(record, slots, found);
}

/// `category -l h_rt=3600,h_vmem=4G`, or the same in a job script.
fn requests(row: &Row, record: &mut Record) {
    let request = |name: &str| after(&row.text, name)?.split([',', ' ']).next();
    if row.text.contains("h_") {
        record.measure(Topic::TimeLimit, request("h_rt=").and_then(units::seconds), row.citation());
        let memory = request("h_vmem=").and_then(units::bytes);
        record.measure(Topic::VirtualLimit, memory, row.citation());
    }
}

/// Memory is requested for each slot.
fn finish(mut record: Record, slots: u64, found: &mut Found) {
    record.amounts.entry(Topic::VirtualLimit).and_modify(|it| *it = it.saturating_mul(slots));
    record.finish("Grid Engine", found);
}
