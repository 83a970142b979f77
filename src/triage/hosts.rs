//! Finds the hosts on which failures cluster.

use std::collections::{BTreeMap, BTreeSet};

use super::outcome::{Job, SickHost};
use crate::evidence::Host;

const FEWEST_FAILURES: usize = 3;
/// A sick host has this many times the failures of the host that it is compared with.
const TIMES: usize = 3;
/// Among many hosts, chance alone gives some a few more than the median.
const MARGIN: usize = 5;

pub fn sick(jobs: &[Job]) -> Vec<SickHost> {
    let mut all = Vec::new();
    let mut by_bucket = BTreeMap::<&String, Vec<&str>>::new();
    for job in jobs {
        // The first host is that of the first failure.
        let host = job.report.root_cause().and_then(|failure| failure.hosts.first());
        if let Some((fingerprint, host)) = job.fingerprint.as_ref().zip(host) {
            all.push(host.short());
            by_bucket.entry(fingerprint).or_default().push(host.short());
        }
    }
    let of_processes = jobs.iter().flat_map(|job| &job.report.evidence.processes);
    let named = of_processes.filter_map(|process| process.host.as_ref().map(Host::short));
    let other_hosts =
        named.chain(all.iter().copied()).collect::<BTreeSet<_>>().len().saturating_sub(1);
    let groups = by_bucket.iter().map(|(fingerprint, hosts)| (Some(*fingerprint), hosts));
    let mut sick: Vec<SickHost> = Vec::new();
    for (fingerprint, hosts) in [(None, &all)].into_iter().chain(groups) {
        for (host, failures) in outliers(hosts) {
            if sick.iter().all(|known| known.host != host) {
                let (host, fingerprint) = (host.into(), fingerprint.cloned());
                sick.push(SickHost {
                    host,
                    failures,
                    out_of: hosts.len(),
                    fingerprint,
                    other_hosts,
                });
            }
        }
    }
    sick
}

fn outliers<'a>(hosts: &[&'a str]) -> Vec<(&'a str, usize)> {
    let mut counts = BTreeMap::<&str, usize>::new();
    hosts.iter().for_each(|host| *counts.entry(host).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let count_at = |at: usize| counts.get(at).map_or(0, |(_, count)| *count);
    let (second, median) = (count_at(1), count_at(counts.len() / 2));
    counts.retain(|(_, count)| {
        let dominates = *count >= FEWEST_FAILURES.max(TIMES * second) && 2 * count >= hosts.len();
        dominates || *count >= TIMES * median + MARGIN
    });
    counts
}

#[cfg(test)]
mod tests {
    use super::outliers;

    #[test]
    fn a_host_stands_out_only_against_the_others() {
        assert_eq!(outliers(&["a", "b", "a", "a", "c"]), [("a", 3)]);
        assert_eq!(outliers(&["a", "a"]), []);
        assert_eq!(outliers(&[["a"; 40], ["b"; 40]].concat()), []);
        let two_sick = [&["a"; 9][..], &["b"; 8], &["c", "d", "e", "f"]].concat();
        assert_eq!(outliers(&two_sick), [("a", 9), ("b", 8)]);
    }
}
