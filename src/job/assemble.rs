//! Makes one job of evidence from many files: one order, a rank for each process, samples together.

use foldhash::{HashMap, HashSet};

use crate::evidence::{Evidence, Language, Origin, Process, Roster, Sample, WarningCode};
use crate::pattern::pattern;

pub fn assemble(evidence: &mut Evidence) {
    // What an earlier diagnosis concluded is not evidence.
    for thread in evidence.processes.iter_mut().flat_map(|process| &mut process.threads) {
        thread.crashed &= !std::mem::take(&mut thread.crash_inferred);
    }
    // The order of the arguments must not matter, and nor must a file given twice.
    evidence.logs.sort_by(|a, b| a.source.cmp(&b.source));
    evidence.logs.dedup_by(|a, b| a.source == b.source && a.lines == b.lines);
    evidence.processes.sort_by(|a, b| (&a.source, a.span, a.pid).cmp(&(&b.source, b.span, b.pid)));
    evidence.processes.dedup_by(|a, b| {
        a.origin == Origin::Text
            && (&a.source, a.span, a.rank, a.pid, &a.threads)
                == (&b.source, b.span, b.rank, b.pid, &b.threads)
    });
    evidence
        .facts
        .sort_by(|a, b| (&a.evidence, &a.name, &a.values).cmp(&(&b.evidence, &b.name, &b.values)));
    evidence.facts.dedup();
    evidence.warnings.sort();
    let mut told = HashSet::default();
    evidence.warnings.retain(|warning| {
        told.insert((warning.code.clone(), warning.message.clone()))
            || warning.code == WarningCode::CoreTruncated
    });
    evidence.warnings.dedup();

    rank_by_file_name(evidence);
    rank_by_pid(evidence);
    rank_by_numbering(&mut evidence.processes);
    join_fault_reports(&mut evidence.processes);
    gather_samples(&mut evidence.processes);
}

/// `rank-3.txt`, `stack.cn017.rank3.txt`, `task_12.err`, and Open MPI's `rank.03/stderr`.
fn rank_in(path: &str) -> Option<u32> {
    let is_worth_a_look =
        ["rank", "task"].iter().any(|word| path.to_ascii_lowercase().contains(word));
    let path = Some(path).filter(|_| is_worth_a_look)?;
    pattern!(r"(?i-u)(?:^|[/._-])(?:rank|task)[._-]?(\d{1,7})(?:[._-][\w.-]*|/std(?:out|err))?$")
        .captures(path)?
        .get(1)?
        .as_str()
        .parse()
        .ok()
}

fn rank_by_file_name(evidence: &mut Evidence) {
    for process in evidence.processes.iter_mut().filter(|process| process.rank.is_none()) {
        process.rank = rank_in(&process.source);
    }
    for log in &mut evidence.logs {
        if let Some(rank) = rank_in(&log.source) {
            log.lines.iter_mut().for_each(|line| line.rank = line.rank.or(Some(rank)));
        }
    }
}

/// A labelled line or a core says which rank a pid is, and so places that pid's other traces.
fn rank_by_pid(evidence: &mut Evidence) {
    let mut roster = Roster::default();
    for process in &evidence.processes {
        roster.learn(process.pid, process.rank, process.host.as_ref());
    }
    for line in evidence.logs.iter().flat_map(|log| &log.lines) {
        roster.learn(line.pid, line.rank, line.host.as_ref());
    }
    for process in evidence.processes.iter_mut().filter(|process| process.rank.is_none()) {
        if let Some((rank, host)) = roster.find(process.pid, process.host.as_ref()) {
            process.rank = Some(rank);
            process.host = process.host.take().or(host.cloned());
        }
    }
}

/// Stack files whose names differ only in a last number that runs from 0, such as `bt.0` to `bt.7`.
fn rank_by_numbering(processes: &mut [Process]) {
    fn split(process: &Process) -> Option<((&str, &str), u32)> {
        let source = Some(&process.source)
            .filter(|_| process.origin == Origin::Text && process.rank.is_none())?;
        let head = source.trim_end_matches(|c: char| !c.is_ascii_digit());
        let stem = head.trim_end_matches(|c: char| c.is_ascii_digit());
        Some(((stem, source.get(head.len()..)?), head.get(stem.len()..)?.parse().ok()?))
    }
    let Some(names) = processes.iter().map(split).collect::<Option<Vec<_>>>() else { return };
    let numbers: Vec<u32> = names.iter().map(|(_, number)| *number).collect();
    let is_a_series = names.windows(2).all(|pair| pair[0].0 == pair[1].0)
        && numbers
            .iter()
            .filter(|number| (**number as usize) < numbers.len())
            .collect::<HashSet<_>>()
            .len()
            == numbers.len();
    // The same names can number the samples of one process.
    let mut pids = HashSet::default();
    let are_apart = processes.iter().filter_map(|process| process.pid).all(|pid| pids.insert(pid));
    if numbers.len() > 1 && is_a_series && are_apart && !processes.iter().any(Process::has_failed) {
        processes.iter_mut().zip(numbers).for_each(|(process, rank)| process.rank = Some(rank));
    }
}

/// Python's `faulthandler` prints its stacks and then dumps core. The core has all that the text has
/// but the lines to cite, and perhaps the rank.
fn join_fault_reports(processes: &mut Vec<Process>) {
    /// `faulthandler` prints at most 100 frames, and escapes names.
    const LINES_COMPARED: usize = 100;
    let crash = |process: &Process| {
        let frames = process.crashed_thread()?.frames.iter();
        let python = frames.filter(|frame| frame.language == Language::Python);
        let lines = Vec::from_iter(python.map(|frame| frame.line).take(LINES_COMPARED));
        Some((process.first_signal()?.name.clone(), lines)).filter(|(_, lines)| !lines.is_empty())
    };
    let mut cores = HashMap::<_, Vec<usize>>::default();
    for (at, core) in processes.iter().enumerate().rev() {
        if core.origin == Origin::Core
            && core.evidence.is_empty()
            && let Some(crash) = crash(core)
        {
            cores.entry(crash).or_default().push(at);
        }
    }
    let mut is_joined = vec![false; processes.len()];
    for at in 0..processes.len() {
        let text = &processes[at];
        let alike = Some(text).filter(|it| it.origin == Origin::Text && !cores.is_empty());
        let Some(alike) = alike.and_then(|text| cores.get_mut(&crash(text)?)) else { continue };
        let agree = |one: Option<u32>, other| one.zip(other).is_none_or(|(a, b)| a == b);
        let fits = |core: &Process| agree(core.rank, text.rank) && agree(core.pid, text.pid);
        let Some(core) = alike.iter().rposition(|core| fits(&processes[*core])) else { continue };
        let text = std::mem::take(&mut processes[at]);
        let core = &mut processes[alike.remove(core)];
        (core.rank, core.host) = (core.rank.or(text.rank), core.host.take().or(text.host));
        core.evidence = text.evidence;
        is_joined[at] = true;
    }
    let mut is_joined = is_joined.into_iter();
    processes.retain(|_| is_joined.next() == Some(false));
}

/// Several looks at one running process, from repeated `gstack` or snapshots, become its samples.
fn gather_samples(processes: &mut Vec<Process>) {
    let mut places = HashMap::default();
    // Those before this index are done with. A large job has no room for a second list.
    let mut gathered = 0;
    for at in 0..processes.len() {
        let mut process = std::mem::take(&mut processes[at]);
        let is_a_look =
            process.origin != Origin::Core && !process.has_failed() && !process.threads.is_empty();
        let is_known = process.pid.is_some() || process.rank.is_some();
        let place = match is_a_look && is_known {
            true => {
                *places.entry((process.pid, process.rank, process.host.clone())).or_insert(gathered)
            }
            false => gathered,
        };
        // `bt` and then `thread apply all bt` are two prints of one moment.
        match processes[..gathered]
            .get_mut(place)
            .filter(|earlier| earlier.threads.len() == process.threads.len())
        {
            Some(earlier) => {
                earlier.samples.push(Sample {
                    seconds_before_last: None,
                    threads: std::mem::take(&mut earlier.threads),
                });
                earlier.samples.append(&mut process.samples);
                *earlier = Process { samples: std::mem::take(&mut earlier.samples), ..process };
            }
            None => (processes[gathered], gathered) = (process, gathered + 1),
        }
    }
    processes.truncate(gathered);
}

#[cfg(test)]
mod tests {
    use super::rank_in;

    #[test]
    fn file_names_give_ranks_and_job_ids_do_not() {
        for name in ["rank-3.txt", "out/stack.cn017.rank3.txt", "1/rank.03/stderr", "task_3.err"] {
            assert_eq!(rank_in(name), Some(3), "{name}");
        }
        for name in ["slurm-3.out", "frank3.txt", "rank3/job.e123", "shape3.log"] {
            assert_eq!(rank_in(name), None, "{name}");
        }
    }
}
