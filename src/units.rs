//! Durations and sizes, as schedulers write them.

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
    let power =
        "BKMGT".find(unit.trim_start().chars().next().unwrap_or('B').to_ascii_uppercase())?;
    Some((number * 1024f64.powi(power as i32)) as u64)
}

pub fn clock(seconds: u64) -> String {
    format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
