//! Reads `sacct` tables, `seff` and `scontrol show job`.

use super::record::{Record, Topic};
use crate::text::readers::format::{Format, Reach, Row, starts_with_any};
use crate::text::readers::found::Found;
use crate::text::readers::syntax::{after, between, number_after};
use crate::units;
use crate::words::first_word;

pub const FORMAT: Format = Format {
    literals: &["jobid  ", "jobid|", "jobstate=", " (exit code "],
    opens: |text| {
        starts_with_any(text, &["JobID ", "JobID|", "JobId=", "JobState=", "State: "])
            || text.starts_with(|c: char| c.is_ascii_digit()) && has_state(text)
    },
    reach: Reach::Log,
    read,
};

/// `sacct` knows about 110.
const MOST_COLUMNS: usize = 128;

/// Linux's `SIGRTMAX`.
const LAST_SIGNAL: i32 = 64;

const STATES: &[&str] = &[
    "COMPLETED",
    "FAILED",
    "TIMEOUT",
    "OUT_OF_MEMORY",
    "CANCELLED",
    "NODE_FAIL",
    "PREEMPTED",
    "BOOT_FAIL",
    "DEADLINE",
    "REQUEUED",
    "RUNNING",
    "PENDING",
];

/// `sacct` cuts a long word and ends it with a plus.
fn state(word: &str) -> Option<&'static str> {
    let word = first_word(word);
    let start = word.strip_suffix('+').filter(|start| start.len() > 3);
    STATES.iter().copied().find(|state| start.map_or(*state == word, |it| state.starts_with(it)))
}

fn has_state(text: &str) -> bool {
    text.split([' ', '|']).any(|word| state(word).is_some())
}

fn read(rows: &[&Row], found: &mut Found) {
    let mut columns: Vec<String> = Vec::new();
    let mut record = Record::default();
    for (at, row) in rows.iter().enumerate() {
        let text = row.text.as_str();
        let names = || text.split([' ', '|']).map(str::to_ascii_lowercase);
        if text.contains("JobID") && names().any(|name| name == "jobid" || name == "jobidraw") {
            columns = names().collect();
            // A wrapped heading goes on until the rule under it.
            let is_heading = |next: &&&Row| next.text.starts_with(|c: char| c.is_ascii_uppercase());
            let rest = rows[at + 1..].iter().take(3).take_while(is_heading);
            columns.extend(rest.flat_map(|next| next.text.split(' ').map(str::to_ascii_lowercase)));
            columns.truncate(MOST_COLUMNS);
        } else if !columns.is_empty() && has_state(text) {
            table_row(row, &columns, &mut record, found);
        } else if let Some(job) = text.strip_prefix("JobId=").or(text.strip_prefix("Job ID: ")) {
            std::mem::take(&mut record).finish("Slurm", found);
            record.job = Some(first_word(job).into());
        } else {
            field(row, &mut record);
        }
    }
    record.finish("Slurm", found);
}

/// The lines of `scontrol show job` and `seff`.
fn field(row: &Row, record: &mut Record) {
    let text = row.text.as_str();
    let value = |key: &str| after(text, key).map(first_word);
    if let Some(state) = value("JobState=")
        .or(text.strip_prefix("State: ").filter(|_| text.contains("(exit code")))
        .and_then(state)
    {
        record.state = Some(state.into());
        record.status = number_after(text, "(exit code ").or(record.status);
        record.cite(Topic::State, row.citation());
    }
    if record.state.is_none() {
        return;
    }
    if let Some(code) = value(" ExitCode=").or(text.strip_prefix("ExitCode=")) {
        exit_code(first_word(code), record);
    }
    let time = value("RunTime=").or(value("Job Wall-clock time: ")).and_then(units::seconds);
    let efficiency = text.strip_prefix("Memory Efficiency: ");
    let amounts = [
        (Topic::TimeUsed, time),
        (Topic::TimeLimit, time.and(value("TimeLimit=")).and_then(units::seconds)),
        (Topic::MemoryUsed, text.strip_prefix("Memory Utilized: ").and_then(units::bytes)),
        (Topic::MemoryLimit, efficiency.and_then(|rest| units::bytes(after(rest, " of ")?))),
    ];
    for (topic, amount) in amounts.into_iter().filter(|(_, amount)| amount.is_some()) {
        record.measure(topic, amount, row.citation());
    }
}

/// `status:signal`. Signal 125 is Slurm's own mark for a kill by the memory cgroup.
fn exit_code(cell: &str, record: &mut Record) {
    let Some((status, signal)) = cell.split_once(':') else { return };
    if record.signal.is_none() && record.status.is_none_or(|status| status == 0 || signal != "0") {
        record.status = status.parse().ok();
        record.signal = signal.parse().ok().filter(|signal| (1..=LAST_SIGNAL).contains(signal));
    }
    if signal == "125" {
        record.state = Some("OUT_OF_MEMORY".into());
    }
}

fn table_row(row: &Row, columns: &[String], record: &mut Record, found: &mut Found) {
    let cells = cells(&row.text, columns);
    let cell = |name: &str| cells.iter().find(|(column, _)| *column == name).map(|(_, cell)| *cell);
    let Some((job, state)) = cell("jobid").or(cell("jobidraw")).zip(cell("state").and_then(state))
    else {
        return;
    };
    let (job, step) = job.split_once('.').map_or((job, None), |(job, step)| (job, Some(step)));
    if step.is_none() || record.job.as_deref() != Some(job) {
        std::mem::take(record).finish("Slurm", found);
        (record.job, record.state) = (Some(job.into()), Some(state.into()));
        record.dialect = Some("sacct");
        record.measure(Topic::TimeUsed, cell("elapsed").and_then(units::seconds), row.citation());
        record.measure(
            Topic::TimeLimit,
            cell("timelimit").and_then(units::seconds),
            row.citation(),
        );
        record.nodes = cell("nodelist").map(Into::into);
        record.by = between(&format!("{} ", row.text.replace('|', " ")), "CANCELLED by ", " ")
            .map(Into::into);
        record.cite(Topic::State, row.citation());
    }
    // A request for each CPU ends in `c`, and is not comparable with a task's peak.
    let request = cell("reqmem").filter(|request| !request.ends_with('c'));
    if let Some(limit) = request.and_then(units::bytes) {
        record.amounts.entry(Topic::MemoryLimit).or_insert(limit);
    }
    let peak = cell("maxrss").and_then(units::bytes);
    if peak > record.amounts.get(&Topic::MemoryUsed).copied() {
        record.measure(Topic::MemoryUsed, peak, row.citation());
    }
    // The scheduler itself ends the other steps of a job that it stops.
    if state == "OUT_OF_MEMORY" {
        record.state = Some(state.into());
    } else if step.is_some() && record.state.as_deref() != Some("FAILED") {
        return;
    }
    let before = (record.status, record.signal);
    exit_code(cell("exitcode").unwrap_or_default(), record);
    if before != (record.status, record.signal) || state == "OUT_OF_MEMORY" {
        record.cite(Topic::Status, row.citation());
    }
}

/// Empty cells vanish with the blanks, so each column takes the next word that has its shape.
fn cells<'t>(text: &'t str, columns: &'t [String]) -> Vec<(&'t str, &'t str)> {
    let columns = columns.iter().map(String::as_str);
    if text.contains('|') {
        return columns.zip(text.split('|')).collect();
    }
    let words: Vec<&str> = text.split(' ').collect();
    if words.len() == columns.len() && !text.contains(" by ") {
        return columns.zip(words).collect();
    }
    let is_job = |word: &str| word.starts_with(|c: char| c.is_ascii_digit()) && !word.contains(':');
    let is_step = words.iter().find(|word| is_job(word)).is_some_and(|job| job.contains('.'));
    let is_size = |word: &str| {
        word.contains(['K', 'M', 'G', 'T']) && !word.contains(':') && units::bytes(word).is_some()
    };
    let mut rest = words.as_slice();
    let mut cells = Vec::new();
    for column in columns {
        let fits = |word: &&str| match column {
            "jobid" | "jobidraw" => is_job(word),
            "state" => state(word).is_some(),
            "exitcode" => word
                .split_once(':')
                .is_some_and(|(a, b)| a.parse::<u8>().is_ok() && b.parse::<u8>().is_ok()),
            "timelimit" if is_step => false,
            "elapsed" | "timelimit" | "cputime" => {
                word.matches(':').count() == 2 && units::seconds(word).is_some()
            }
            "reqmem" => is_size(word) && (!is_step || word.ends_with(['n', 'c'])),
            "maxrss" | "maxvmsize" | "averss" | "avevmsize" => is_step && is_size(word),
            _ => false,
        };
        if let Some(at) = rest.iter().position(fits) {
            cells.push((column, rest[at]));
            rest = &rest[at + 1..];
        }
    }
    cells
}
