//! Finds the first of a run of errors.

use super::error::{Error, LINES_OF_A_MESSAGE, LINES_OF_ONE_REPORT, reach};
use crate::rules::Gravity;

/// One error often brings others, each from a caller or from the script's next command. Gives the
/// index of the first that does more than announce the next.
pub fn start_of_cascade(errors: &[Error], mut at: usize) -> usize {
    while let Some(earlier) = at.checked_sub(1).map(|before| &errors[before]) {
        let (place, next) = (earlier.place(), errors[at].place());
        let Some(lines) = place.distance(next) else { break };
        let is_over = place.standing.has_resumed
            && place.progress_until(next) >= LINES_OF_ONE_REPORT
            || place.is_aside
            || place.standing.is_habitual;
        let is_close = match earlier.gravity {
            Gravity::Complaint if errors[at].is_known() && !earlier.is_known() => false,
            Gravity::Complaint => lines <= LINES_OF_ONE_REPORT && place.progress_until(next) == 0,
            _ if earlier.is_like(&errors[at]) => {
                place.progress_until(next) <= reach(Gravity::Error)
            }
            _ if place.is_handled => {
                lines <= LINES_OF_ONE_REPORT || next.is_handled && place.progress_until(next) == 0
            }
            _ => place.progress_until(next) <= 2 * LINES_OF_A_MESSAGE,
        };
        if is_over || !is_close {
            break;
        }
        at -= 1;
    }
    while let Some(next) = errors.get(at + 1).filter(|_| errors[at].yields()) {
        let (place, next) = (errors[at].place(), next.place());
        if place.distance(next).is_none() || place.progress_until(next) > reach(Gravity::Error) {
            break;
        }
        at += 1;
    }
    // A program's own line just above an exception only introduces it.
    let is_introduced = |next: &Error| {
        next.is_an_exception() && errors[at].place().distance(next.place()) == Some(1)
    };
    let is_plain = !errors[at].is_known() && !errors[at].is_an_exception();
    at + usize::from(is_plain && errors.get(at + 1).is_some_and(is_introduced))
}
