//! How Slurm and PBS write a job's id and a length of time.

use std::str::FromStr;
use std::time::Duration;

use crate::units;

/// `123`, Slurm's `123.4` (a step) and `123_4` (of an array), or PBS's `123[4].server`.
#[derive(Clone, Debug)]
pub struct JobId {
    pub job: String,
    pub step: Option<String>,
}

impl FromStr for JobId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = |letter: char| letter.is_alphanumeric() || "._-+[]@".contains(letter);
        if !text.starts_with(char::is_alphanumeric) || !text.chars().all(is_plain) {
            return Err("a job id looks like 54442, 54442.0, 54442_7 or 123.server");
        }
        Ok(match text.split_once('.').filter(|(_, step)| step.parse::<u32>().is_ok()) {
            Some((job, step)) => JobId { job: job.into(), step: Some(step.into()) },
            None => JobId { job: text.into(), step: None },
        })
    }
}

impl JobId {
    /// Whether `other` is this job, with or without the name of its server.
    pub fn is(&self, other: &JobId) -> bool {
        self.job.split('.').next() == other.job.split('.').next()
    }
}

/// The bound keeps a deadline from overflowing.
pub fn clock(text: &str) -> Option<Duration> {
    units::seconds(text).filter(|seconds| *seconds <= u32::MAX.into()).map(Duration::from_secs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_of_both_schedulers_are_read() {
        let seconds = ["0:59", "100:00:01", "2-00:01:00", "UNLIMITED"]
            .map(|text| Some(clock(text)?.as_secs()));
        assert_eq!(seconds, [Some(59), Some(360_001), Some(172_860), None]);
    }

    #[test]
    fn a_step_is_told_from_a_server_and_options_are_no_ids() {
        assert_eq!("54442.3".parse::<JobId>().unwrap().step.as_deref(), Some("3"));
        assert_eq!("123[4].pbs01".parse::<JobId>().unwrap().job, "123[4].pbs01");
        assert!(
            ["", "--all", "1;true", "$(id)", "1,2"].iter().all(|id| id.parse::<JobId>().is_err())
        );
    }
}
