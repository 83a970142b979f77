//! When a line was printed.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;

#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// In UTC if the zone is known, and else as the log has it.
    clock: DateTime,
    pub has_zone: bool,
}

impl Moment {
    pub fn parse(text: &str) -> Option<Moment> {
        let pieces = Pieces::parse(text).ok()?;
        let offset = pieces.to_numeric_offset().map(|offset| offset.seconds().into());
        let clock = pieces.date().to_datetime(pieces.time()?);
        let clock = clock.checked_sub(SignedDuration::from_secs(offset.unwrap_or(0))).ok()?;
        Some(Moment { clock, has_zone: offset.is_some() })
    }

    /// `None` if only one of the two has a zone.
    pub fn seconds_until(self, other: Moment) -> Option<i64> {
        (self.has_zone == other.has_zone).then(|| self.clock.duration_until(other.clock).as_secs())
    }
}

#[cfg(test)]
mod tests {
    use super::Moment;

    #[test]
    fn times_are_compared_across_zones_but_not_with_one_that_has_none() {
        let until = |one, other| Moment::parse(one)?.seconds_until(Moment::parse(other)?);
        assert_eq!(until("2025-01-09T11:00:00+02:00", "2025-01-09T10:00:00Z"), Some(3600));
        assert_eq!(until("2024-12-31T23:59:00", "2025-01-01T00:00:00"), Some(60));
        assert_eq!(until("2025-01-09T11:00:00", "2025-01-09T10:00:00Z"), None);
        assert_eq!(until("2025-13-09T11:00:00", "2025-01-09T10:00:00"), None);
    }
}
