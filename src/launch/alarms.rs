//! Decides when a watched job is due for a snapshot.

use std::time::{Duration, Instant};

use super::scheduler;

/// A short command is over before the scheduler need be troubled.
const FIRST_QUERY: Duration = Duration::from_secs(2);
/// A snapshot comes this long before the limit, or for a short job a quarter of its time.
const LONGEST_MARGIN: Duration = Duration::from_secs(120);
const MARGINS_IN_A_JOB: u32 = 4;
/// A limit that seems to have grown by less has not been raised: the clocks only disagree.
const CLOCK_SLACK: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Alarm {
    Stall,
    /// With the time that is left.
    Deadline(Duration),
    /// The time that `--deadline` gave is over. A scheduler sees to its own limit.
    TimeUp,
}

enum Limit {
    ToAsk(Instant),
    Known { ends: Instant, margin: Duration, is_the_schedulers: bool },
    Announced(Instant),
    None,
}

pub struct Alarms {
    started: Instant,
    stall: Duration,
    /// The start of the last silence that was reported: each is reported once.
    reported: Option<Instant>,
    limit: Limit,
}

impl Limit {
    fn after(left: Duration, is_the_schedulers: bool) -> Limit {
        let margin = LONGEST_MARGIN.min(left / MARGINS_IN_A_JOB);
        let known = |ends| Limit::Known { ends, margin, is_the_schedulers };
        Instant::now().checked_add(left).map_or(Limit::None, known)
    }

    fn next(&self) -> Option<Instant> {
        match self {
            Limit::ToAsk(at) | Limit::Announced(at) => Some(*at),
            Limit::Known { ends, margin, .. } => Some(*ends - *margin),
            Limit::None => None,
        }
    }
}

impl Alarms {
    pub fn new(stall: Duration, deadline: Option<Duration>) -> Alarms {
        let to_ask = Limit::ToAsk(Instant::now() + FIRST_QUERY);
        Alarms {
            started: Instant::now(),
            stall,
            reported: None,
            limit: deadline.map_or(to_ask, |left| Limit::after(left, false)),
        }
    }

    fn stalls_at(&self, silent_since: Instant) -> Option<Instant> {
        (self.reported != Some(silent_since)).then(|| silent_since + self.stall)
    }

    /// How long nothing can fall due.
    pub fn patience(&self, silent_since: Instant) -> Duration {
        let next = self.stalls_at(silent_since).into_iter().chain(self.limit.next());
        next.map(|at| at.saturating_duration_since(Instant::now()))
            .fold(LONGEST_WAIT, Duration::min)
    }

    pub fn due(&mut self, silent_since: Instant) -> Option<Alarm> {
        let is_due = |at: Option<Instant>| at.is_some_and(|at| at <= Instant::now());
        if is_due(self.stalls_at(silent_since)) {
            self.reported = Some(silent_since);
            return Some(Alarm::Stall);
        }
        if !is_due(self.limit.next()) {
            return None;
        }
        let scheduled = |left: Option<_>| left.map_or(Limit::None, |left| Limit::after(left, true));
        let Limit::Known { ends, margin, is_the_schedulers } = self.limit else {
            let is_up = matches!(self.limit, Limit::Announced(_));
            self.limit =
                if is_up { Limit::None } else { scheduled(scheduler::time_left(self.started)) };
            return is_up.then_some(Alarm::TimeUp);
        };
        let stated = is_the_schedulers.then(|| scheduler::time_left(self.started)).flatten();
        let raised = stated.filter(|left| *left > margin + CLOCK_SLACK);
        self.limit = if is_the_schedulers { scheduled(raised) } else { Limit::Announced(ends) };
        let left = ends.saturating_duration_since(Instant::now()).as_secs_f64().round();
        raised.is_none().then(|| Alarm::Deadline(Duration::from_secs_f64(left)))
    }
}
