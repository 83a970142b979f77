//! Reads the summary that LSF appends to a job's output, and `bjobs -l`, `bhist -l` and `bacct -l`.

use super::record::{Record, Topic};
use crate::pattern::pattern;
use crate::text::readers::flat::Flat;
use crate::text::readers::format::{Format, Reach, Row};
use crate::text::readers::found::Found;
use crate::text::readers::syntax::Groups;
use crate::units;

pub const FORMAT: Format = Format {
    literals: &[
        "resource usage summary:",
        "status <exit>",
        "status <done>",
        "completed <done>",
        "completed <exit>",
        "term_runlimit",
        "term_memlimit",
    ],
    opens: |text| text.starts_with("TERM_") || text.starts_with("Job <"),
    reach: Reach::Log,
    read,
};

fn read(rows: &[&Row], found: &mut Found) {
    // LSF wraps its own sentences.
    let flat = Flat::new(rows, ' ');
    let field = pattern!(
        r"(?:Subject: Job |Job <)(?<job>\d[\d\[\]]*)[:>]|\b(?<state>TERM_[A-Z_]+)[:;. ]",
        r"|(?<done>Successfully completed\. Resource usage|Done successfully\.|Completed <done>)",
        r"|Exited with exit code (?<status>\d+)\.|Exited (?:by LSF |with |by )signal (?:termination: )?(?<signal>\d+)",
        r"|(?:Max Memory ?|MAX MEM): (?<memory>[\d.]+ [KMGT])",
        r"|(?:Total Requested Memory ?:|MEMLIMIT) (?<memory_limit>[\d.]+ [KMGT])",
        r"|Run time ?: (?<time>\d+) sec|RUNLIMIT (?<minutes>\d+)[.\d]* min|#BSUB -W ?(?:(?<hours>\d+):)?(?<requested>\d+)"
    );
    let mut record = Record::default();
    for parts in field.captures_iter(&flat.text) {
        let cited = flat.cite(parts.get_match().range());
        if let Some(job) = parts.owned("job") {
            if record.job.as_ref().is_some_and(|known| *known != job) {
                std::mem::take(&mut record).finish("LSF", found);
            }
            record.job = Some(job);
        } else if let Some(state) = parts.owned("state") {
            record.state = Some(state);
            record.cite(Topic::State, cited);
        } else if parts.text("done").is_some() {
            record.restart();
            record.status = Some(0);
            record.cite(Topic::Status, cited);
        } else if let Some(used) = parts.text("memory") {
            record.measure(Topic::MemoryUsed, units::bytes(used), cited);
        } else if let Some(limit) = parts.text("memory_limit") {
            record.measure(Topic::MemoryLimit, units::bytes(limit), cited);
        } else if let Some(time) = parts.number("time") {
            record.measure(Topic::TimeUsed, Some(time), cited);
        } else if let Some(minutes) = parts.number::<u32>("minutes").or(parts.number("requested")) {
            let hours = u64::from(parts.number::<u32>("hours").unwrap_or(0));
            record.measure(Topic::TimeLimit, Some((hours * 60 + u64::from(minutes)) * 60), cited);
        } else {
            record.signal = parts.number("signal");
            record.status =
                parts.number("status").or(record.signal.map(|signal| i64::from(signal) + 128));
            record.cite(Topic::Status, cited);
        }
    }
    record.finish("LSF", found);
}
