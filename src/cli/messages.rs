//! Errors and warnings, on standard error. If that is closed they are lost, and the run goes on.

use std::io::Write;

use crate::evidence::Warning;
use crate::report::printable;

/// The rest are in the JSON report.
const MOST_WARNINGS: usize = 12;

pub fn error(error: &anyhow::Error) {
    format!("{error:#}").lines().for_each(|line| say(&format!("error: {line}")));
}

pub fn warnings(warnings: &[Warning], all: bool) {
    let shown = if all { warnings.len() } else { MOST_WARNINGS };
    for Warning { source, message, .. } in warnings.iter().take(shown) {
        match source.as_ref().filter(|source| !message.contains(source.as_str())) {
            Some(source) => say(&format!("warning: {source}: {message}")),
            None => say(&format!("warning: {message}")),
        }
    }
    if warnings.len() > shown {
        say(&format!("{} more warnings; --all shows them", warnings.len() - shown));
    }
}

pub fn say(message: &str) {
    let _ = writeln!(std::io::stderr(), "hpcdiag: {}", printable(message));
}
