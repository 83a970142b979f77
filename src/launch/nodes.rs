//! Runs one hpcdiag on each of a job's nodes, and gathers their answers.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, bail};
use rayon::prelude::*;

use super::route::{Route, Start};
use super::tool::{self, Ending};
use super::wire::Inbox;
use crate::evidence::{Host, Warning, WarningCode};
use crate::input::open_regular;
use crate::words::some_of;

const MOST_NODES_NAMED: usize = 50;
/// Each takes two pipes and three threads.
const MOST_STARTS_AT_ONCE: usize = 128;

impl Start {
    /// A launcher that cannot be run is one more that has failed.
    fn run(&mut self, arguments: &[&str], limit: Duration, inbox: &Mutex<Inbox>) -> Ending {
        let take = |line: &str| inbox.lock().unwrap_or_else(PoisonError::into_inner).take(line);
        let ending = tool::run(self.command.args(arguments), limit, take);
        if let Some(Ok(reply)) = self.reply.as_deref().map(open_regular) {
            BufReader::new(reply).lines().map_while(Result::ok).for_each(|line| take(&line));
        }
        ending.unwrap_or_else(|error| Ending {
            complaints: format!("{error:#}"),
            ..Ending::default()
        })
    }
}

impl Route {
    /// Gives the nodes' reports, and a warning for those that sent none. Fails if all are silent.
    pub fn gather(
        mut self,
        arguments: &[&str],
        limit: Duration,
    ) -> Result<(Inbox, Option<Warning>)> {
        let (launcher, inbox) = (&self.launcher, Mutex::default());
        let threads = self.starts.len().min(MOST_STARTS_AT_ONCE);
        let endings: Vec<Ending> =
            rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(|| {
                let starts = self.starts.par_iter_mut().with_max_len(1);
                starts.map(|start| start.run(arguments, limit, &inbox)).collect()
            });
        let inbox = inbox.into_inner().unwrap_or_else(PoisonError::into_inner);
        let worst = endings.into_iter().min_by_key(|it| (it.succeeded, it.complaints.is_empty()));
        let ending = worst.unwrap_or_default();
        let when = ending.timed_out.then(|| format!(" in {} s", limit.as_secs()));
        let why = (!ending.complaints.is_empty()).then(|| format!(" ({})", ending.complaints));
        let how = when.unwrap_or_default() + &why.unwrap_or_default();

        let answered: BTreeSet<Host> = inbox.nodes().map(Host::from).collect();
        let expected = self.nodes.iter().map(String::as_str).chain(inbox.cut_short());
        let silent: BTreeSet<&str> =
            expected.filter(|node| !answered.contains(&Host::from(*node))).collect();
        if answered.is_empty() {
            let named = (!silent.is_empty()).then(|| format!(" of {}", list(&silent)));
            bail!("no node{} answered through {launcher}{how}", named.unwrap_or_default());
        }
        let warning = if !silent.is_empty() {
            Some(format!(
                "{} did not answer{how}, so ranks there are not in this report",
                list(&silent)
            ))
        } else if self.nodes.is_empty() && !ending.succeeded {
            let answered = list(&inbox.nodes().collect());
            Some(format!("{launcher} did not finish{how}, and only {answered} answered"))
        } else {
            None
        };
        let warning =
            warning.map(|message| Warning { code: WarningCode::NodeSilent, source: None, message });
        Ok((inbox, warning))
    }
}

fn list(nodes: &BTreeSet<&str>) -> String {
    some_of(&Vec::from_iter(nodes.iter().map(ToString::to_string)), MOST_NODES_NAMED)
}
