//! Recognises the failures that release 0.1.0 recorded without a stack. It knew one by a line that
//! today may be only a footer or a launcher's notice, so its lines are sought in the job's log.

use foldhash::{HashMap, HashSet};

use super::calls::Call;
use super::ingredients::Ingredients;
use super::message::{Grain, normalised};
use super::outcome::{Bucket, Job};
use crate::evidence::{Citation, Diagnosis};
use crate::pattern::pattern;
use crate::rules::RuleSet;

/// For these causes it added the last complaint within so many lines before the deciding line.
const UNSPECIFIC: [&str; 3] = ["unknown", "application-exit", "assertion-failure"];
const LAST_WORDS_WITHIN: u64 = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    /// The entry holds the line that decides today.
    Exact,
    /// It may as well stand for another bug.
    Vague,
}

/// An entry, with the index of its bucket.
type Entry<'a> = (usize, &'a Ingredients);

#[derive(Default)]
pub struct Entries<'a> {
    /// By the most telling of their lines.
    by_line: HashMap<&'a str, Vec<Entry<'a>>>,
    by_job: HashMap<&'a str, Vec<Entry<'a>>>,
}

impl<'a> Entries<'a> {
    pub fn of(buckets: &'a [Bucket]) -> Self {
        let mut entries = Entries::default();
        for (at, bucket) in buckets.iter().enumerate() {
            for old in bucket.ingredients.iter().filter(|old| old.recipe.is_none()) {
                if let Some(line) = lines_of(old).next().filter(|_| old.frames.is_empty()) {
                    entries.by_line.entry(line).or_default().push((at, old));
                }
                for job in &bucket.jobs {
                    entries.by_job.entry(job).or_default().push((at, old));
                }
            }
        }
        entries
    }

    pub fn is_empty(&self) -> bool {
        self.by_line.is_empty() && self.by_job.is_empty()
    }

    /// The buckets that the job's failure falls into.
    pub fn fits(&self, job: &Job, failure: &Diagnosis, rules: &RuleSet) -> Vec<(usize, Fit)> {
        let Some(tonight) = Tonight::of(job, failure, rules) else { return Vec::new() };
        let by_line = tonight.lines.keys().filter_map(|line| self.by_line.get(&**line)).flatten();
        let by_job = self.by_job.get(&*job.name).into_iter().flatten();
        let entries = by_line.map(|it| (it, false)).chain(by_job.map(|it| (it, true)));
        entries
            .filter_map(|((at, old), is_namesake)| Some((*at, tonight.fit(old, is_namesake)?)))
            .collect()
    }
}

/// What an entry's fingerprint was made of, the most telling first.
fn lines_of(old: &Ingredients) -> impl Iterator<Item = &String> {
    old.last_words.iter().chain(old.what()).chain(old.messages.first())
}

struct Tonight<'a> {
    new: Ingredients,
    deciding: &'a Citation,
    /// The root cause's evidence, normalised. Unlike the ingredients, it has nothing masked.
    cited: Vec<String>,
    /// The kept and the cited lines, normalised, each with where it stands last.
    lines: HashMap<String, (&'a str, Option<u64>)>,
}

impl<'a> Tonight<'a> {
    fn of(job: &'a Job, failure: &'a Diagnosis, rules: &RuleSet) -> Option<Self> {
        let kept = job.report.evidence.logs.iter().flat_map(|log| {
            log.lines.iter().map(|line| (&*line.text, (&*log.source, Some(line.number))))
        });
        let cited = job.report.diagnoses.iter().flat_map(|one| &one.evidence);
        let mut lines = HashMap::default();
        for (text, place) in kept.chain(cited.map(|it| (&*it.text, (&*it.source, it.line)))) {
            // That release may have known the hosts or not.
            for hosts in HashSet::from_iter([&failure.hosts[..], &[]]) {
                lines.insert(normalised(text, hosts, Grain::Coarse), place);
            }
        }
        let new = Ingredients::of(&job.report, failure, rules);
        let coarse = |it: &Citation| normalised(&it.text, &failure.hosts, Grain::Coarse);
        let cited = failure.evidence.iter().map(coarse).collect();
        Some(Tonight { new, cited, deciding: failure.evidence.first()?, lines })
    }

    /// `is_namesake` says that the entry was made from a job of this name.
    fn fit(&self, old: &Ingredients, is_namesake: bool) -> Option<Fit> {
        let (new, anchor) = (&self.new, old.messages.first()?);
        let deciding = self.cited.first()?;
        let is_there = |line: &String| self.lines.contains_key(line);
        if old.file.as_ref().zip(new.file.as_ref()).is_some_and(|(old, new)| old != new) {
            return None;
        }
        if old.last_words.as_ref() == Some(deciding) {
            return Some(Fit::Exact);
        }
        if !lines_of(old).all(is_there) {
            return None;
        }
        if !old.frames.is_empty() {
            let is_corrected = old.cause != new.cause || new.frames.is_empty();
            return (is_corrected && old.messages.iter().all(is_there)).then_some(Fit::Vague);
        }
        // Without Python's frames, a crash in its interpreter or in generated code had no stack.
        let was_placeless =
            new.native.is_empty() && new.frames.first().is_some_and(Call::is_python);
        if was_placeless && old.signal.is_some() && old.signal == new.signal && anchor == deciding {
            return Some(Fit::Vague);
        }
        // That a launcher saw a signal says nothing of which stack it was.
        if !new.frames.is_empty() && (old.signal.is_some() || !old.messages.contains(deciding)) {
            return None;
        }
        if old.messages.contains(deciding) {
            return Some(Fit::Exact);
        }
        let is_unspecific = UNSPECIFIC.contains(&&*old.cause);
        if is_unspecific && old.last_words.is_none() && self.has_last_words_before(anchor) {
            return None;
        }
        let is_same_death = self.cited.contains(anchor) || is_unspecific && new.message.is_some();
        (is_namesake || is_same_death).then_some(Fit::Vague)
    }

    /// Whether that release would have recorded today's deciding line beside the anchor.
    fn has_last_words_before(&self, anchor: &str) -> bool {
        let complaint = pattern!(
            r"(?i-u)\b(?:fatal|panic|error|abort|fail|cannot|can't|could not|unable|invalid|not found|diverge|stopping)"
        );
        let bystander = pattern!(
            r"(?i-u)^(?:srun|slurmstepd|mpirun|mpiexec|prterun|aprun|jsrun|\[(?:mpiexec|proxy))|warning|MPI_Abort|error ?code"
        );
        let Citation { source, line, text } = self.deciding;
        let is_near = self.lines.get(anchor).is_some_and(|(its_source, its_line)| {
            let distance = its_line.zip(*line).and_then(|(end, line)| end.checked_sub(line));
            its_source != source || distance.is_some_and(|lines| lines <= LAST_WORDS_WITHIN)
        });
        is_near && complaint.is_match(text) && !bystander.is_match(text)
    }
}
