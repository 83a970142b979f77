//! What a scheduler remembers of a job: how it stands, when it ran, and where it wrote.

use std::path::PathBuf;
use std::time::SystemTime;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Waiting,
    Running,
    Ended,
}

#[derive(Debug)]
pub struct JobRecord {
    /// As the job's processes know it. For a task of a Slurm array, that is not how people name it.
    pub id: String,
    /// The ways in which a file's name may hold the id.
    pub spellings: Vec<String>,
    pub stage: Stage,
    /// The query, by which evidence cites its answer.
    pub query: String,
    /// The lines of the answer that say how the job ended.
    pub text: String,
    /// Where it was submitted.
    pub folder: Option<PathBuf>,
    pub outputs: Vec<PathBuf>,
    pub started: Option<SystemTime>,
    pub ended: Option<SystemTime>,
}

pub(super) fn forgotten(scheduler: &str, id: &str, answers: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "{scheduler} has no record of job {id}: the id is wrong, or the job ended too long ago ({answers}); \
         name its output files instead, or the folder that it ran in"
    )
}
