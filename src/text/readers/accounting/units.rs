//! Durations and sizes, as schedulers write them and as people read them.

const KIB: f64 = 1024.0;

/// `[days-]hours:minutes:seconds`, `minutes:seconds` or seconds, each with any fraction dropped.
pub fn seconds(text: &str) -> Option<u64> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let whole = clock.trim_end_matches('s').split('.').next()?;
    let mut parts = whole.split(':').map(|part| part.parse::<u64>().ok());
    let within_day =
        parts.try_fold(0u64, |total, part| total.checked_mul(60)?.checked_add(part?))?;
    days.parse::<u64>().ok()?.checked_mul(24 * 60 * 60)?.checked_add(within_day)
}

/// `4000M`, `3.9 GB`, `67108864kb` or Slurm's `4Gn`. All schedulers count in powers of 1024.
pub fn bytes(text: &str) -> Option<u64> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number: f64 = text.strip_suffix(unit)?.parse().ok()?;
    let power = match unit.trim_start().bytes().next().map(|letter| letter.to_ascii_uppercase()) {
        None => 0,
        Some(letter) => b"BKMGT".iter().position(|unit| *unit == letter)?,
    };
    Some((number * KIB.powi(i32::try_from(power).ok()?)) as u64)
}

pub fn clock(seconds: u64) -> String {
    format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

pub fn size(bytes: u64) -> String {
    let mebibytes = bytes as f64 / (KIB * KIB);
    if mebibytes < KIB {
        format!("{mebibytes:.0} MiB")
    } else {
        format!("{:.1} GiB", mebibytes / KIB)
    }
}
