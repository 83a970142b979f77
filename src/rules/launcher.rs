//! The `[[launcher]]` tables: what starts a job's ranks, and how a process knows its place among them.

use serde::{Deserialize, Serialize};

use super::list::List;

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Launcher {
    pub name: String,
    /// Its own processes, which may carry a rank's variables without being one.
    #[serde(default)]
    pub programs: List<String>,
    #[serde(default)]
    rank_variables: List<String>,
    #[serde(default)]
    size_variables: List<String>,
    #[serde(default)]
    job_variables: List<String>,
    #[serde(default)]
    host_variables: List<String>,
    /// Without all of these, a process that has the rank's variable is still no rank.
    #[serde(default)]
    required_variables: List<String>,
    // How its lines start. Only logs need these, so they are not sent to other nodes.
    #[serde(default, skip_serializing)]
    pub messages: List<String>,
    #[serde(default, skip_serializing)]
    pub line_starts: List<String>,
    #[serde(default, skip_serializing)]
    pub label_signs: List<String>,
}

/// Gives the value of a process's environment variable.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The innermost first.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Launchers(Vec<Launcher>);

impl Launcher {
    pub fn rank(&self, variables: Variables) -> Option<u32> {
        first(&self.rank_variables, variables)?.parse().ok()
    }

    pub fn size(&self, variables: Variables) -> Option<u32> {
        first(&self.size_variables, variables)?.parse().ok()
    }

    pub fn has_started(&self, variables: Variables) -> bool {
        self.rank(variables).is_some()
            && self.required_variables.iter().all(|name| variables(name).is_some())
    }
}

impl Launchers {
    /// A launcher replaces the one of its name. New ones go before those of earlier layers.
    pub(super) fn lay_over(&mut self, layer: Vec<Launcher>) {
        let mut added = 0;
        for new in layer {
            match self.0.iter_mut().find(|old| old.name == new.name) {
                Some(old) => *old = new,
                None => {
                    self.0.insert(added, new);
                    added += 1;
                }
            }
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Launcher> {
        self.0.iter()
    }

    pub fn innermost(&self, variables: Variables) -> Option<&Launcher> {
        self.iter().find(|launcher| launcher.has_started(variables))
    }

    /// The outermost first: that is the job that the user submitted.
    pub fn job_ids(&self, variables: Variables) -> Vec<String> {
        self.iter().rev().filter_map(|launcher| first(&launcher.job_variables, variables)).collect()
    }

    /// The job that hpcdiag itself runs in.
    pub fn own_job_id(&self) -> Option<String> {
        self.job_ids(&|name| std::env::var(name).ok()).into_iter().next()
    }

    pub fn host(&self, variables: Variables) -> Option<String> {
        self.iter().find_map(|launcher| first(&launcher.host_variables, variables))
    }

    pub fn variable_names(&self) -> impl Iterator<Item = &str> {
        let lists = self.iter().flat_map(|it| {
            let of_the_job = [&it.job_variables, &it.host_variables, &it.required_variables];
            [&it.rank_variables, &it.size_variables].into_iter().chain(of_the_job)
        });
        lists.flat_map(|list| list.iter().map(String::as_str))
    }
}

fn first(names: &[String], variables: Variables) -> Option<String> {
    names.iter().find_map(|name| variables(name))
}
