//! Which rank each pid is, from the reports that give both.

use foldhash::HashMap;

use super::host::Host;

/// Nodes that booted together hand out the same pids, but a longer list would only slow the search.
const MOST_RANKS_A_PID: usize = 64;

#[derive(Default)]
pub struct Roster(HashMap<u32, Vec<(u32, Option<Host>)>>);

impl Roster {
    pub fn learn(&mut self, pid: Option<u32>, rank: Option<u32>, host: Option<&Host>) {
        let Some((pid, rank)) = pid.zip(rank) else { return };
        let ranks = self.0.entry(pid).or_default();
        if ranks.len() < MOST_RANKS_A_PID && ranks.iter().all(|(other, _)| *other != rank) {
            ranks.push((rank, host.cloned()));
        }
    }

    /// The rank and its host, if only one rank can have this pid there.
    pub fn find(&self, pid: Option<u32>, host: Option<&Host>) -> Option<(u32, Option<&Host>)> {
        let ranks = self.0.get(&pid?)?.iter().map(|(rank, host)| (*rank, host.as_ref()));
        let mut here = ranks.filter(|(_, theirs)| host.zip(*theirs).is_none_or(|(a, b)| a == b));
        here.next().filter(|_| here.next().is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pid_that_two_ranks_have_needs_its_host() {
        let mut roster = Roster::default();
        roster.learn(Some(900), Some(0), Some(&"cn1.example.org".into()));
        roster.learn(Some(900), Some(4), Some(&"cn2.example.org".into()));
        assert_eq!(roster.find(Some(900), Some(&"cn2".into())).map(|(rank, _)| rank), Some(4));
        assert_eq!(roster.find(Some(900), Some(&"cn3".into())), None);
        assert_eq!(roster.find(Some(900), None), None);
    }
}
