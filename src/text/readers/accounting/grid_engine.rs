//! Reads Grid Engine's `qacct -j`.

use super::record::{Record, Topic};
use super::units;
use crate::text::readers::format::{Format, Row, Scope, starts_with_any};
use crate::text::readers::found::Found;
use crate::text::readers::pattern::{after, first_word, leading_number};

pub const FORMAT: Format = Format {
    literals: &["ru_wallclock", "maxvmem "],
    opens: |text| {
        starts_with_any(text, &["jobnumber ", "exit_status ", "ru_", "maxvmem ", "category "])
    },
    scope: Scope::Log,
    read,
};

fn read(rows: &[&Row], found: &mut Found) {
    let mut record = Record::default();
    let mut slots = 1;
    for row in rows {
        let (key, value) = row.text.split_once(' ').unwrap_or_default();
        let topic = match key {
            "qname" => {
                std::mem::take(&mut record).finish("Grid Engine", found);
                continue;
            }
            "jobnumber" => {
                record.job = Some(value.into());
                continue;
            }
            "hostname" => {
                record.nodes = Some(value.into());
                continue;
            }
            "slots" => {
                slots = value.parse().unwrap_or(1);
                continue;
            }
            "deleted_by" if value != "NONE" => {
                record.by = Some(value.into());
                continue;
            }
            // `failed 37 : qmaster enforced h_rt, h_cpu, or h_vmem limit`
            "failed" if leading_number::<u32>(value).is_some_and(|(code, _)| code > 0) => {
                record.state = Some(value.replacen(" :", ":", 1));
                Topic::State
            }
            "exit_status" => {
                record.status = first_word(value).parse().ok();
                Topic::Status
            }
            "ru_wallclock" => {
                record.time.used = units::seconds(value);
                Topic::TimeUsed
            }
            "maxvmem" => {
                record.virtual_memory.used = units::bytes(value);
                Topic::MemoryUsed
            }
            _ => {
                limits(row, slots, &mut record);
                continue;
            }
        };
        record.cite(topic, row.citation());
    }
    record.finish("Grid Engine", found);
}

/// `category -l h_rt=3600,h_vmem=4G`. The memory is for each slot.
fn limits(row: &Row, slots: u64, record: &mut Record) {
    let request = |name: &str| after(&row.text, name)?.split([',', ' ']).next();
    if let Some(limit) = request("h_rt=").and_then(units::seconds) {
        record.time.limit = Some(limit);
        record.cite(Topic::TimeLimit, row.citation());
    }
    if let Some(limit) = request("h_vmem=").and_then(units::bytes) {
        record.virtual_memory.limit = limit.checked_mul(slots);
        record.cite(Topic::MemoryLimit, row.citation());
    }
}
