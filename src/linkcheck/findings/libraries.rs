//! Which libraries load, and why others do not.

use std::iter::successors;
use std::path::Path;

use crate::evidence::{Citation, Fact, FactName};
use crate::linkcheck::dynamic::abi;
use crate::linkcheck::load::{Failure, Image, Problem, Role};

pub fn loaded(image: &Image) -> impl Iterator<Item = Fact> {
    image.objects.iter().filter_map(|loaded| {
        let parent = &image.objects.get(loaded.parent?)?.object;
        let fact = Fact::new(FactName::LoadedLibrary).with("path", loaded.object.path());
        Some(fact.with("needed_by", parent.name()).with("found_by", loaded.found_by))
    })
}

pub fn failures(image: &Image) -> impl Iterator<Item = Fact> {
    image.failures.iter().map(|failure| {
        let role = match failure.role {
            Role::Interpreter => "loader",
            Role::Preload => "preload",
            Role::Plugin => "plugin",
            Role::Program | Role::Needed => "needed",
        };
        let asking = &image.objects[failure.parent].object;
        let mut fact = problem(image, failure).with("library", &failure.name).with("role", role);
        fact.evidence.insert(0, asking.cite(asks_for(failure.role, &failure.name)));
        fact.evidence.extend(chain(image, failure.parent));
        fact.with("needed_by", asking.name())
    })
}

fn problem(image: &Image, failure: &Failure) -> Fact {
    let shown = |path: &Path| path.to_string_lossy().into_owned();
    let wanted = abi::describe(image.machine);
    match &failure.problem {
        Problem::Missing { unsearched, similar } => {
            let asking = &image.objects[failure.parent].object;
            let lists = [("RPATH", &asking.rpath), ("RUNPATH", &asking.runpath)];
            let lists = lists
                .iter()
                .filter_map(|(kind, list)| Some(format!("has the {kind} {}", list.as_ref()?)));
            let mut fact = Fact::new(FactName::MissingLibrary)
                .with_known("folder", unsearched.as_deref().and_then(Path::parent).map(shown))
                .with_known("similar", similar.as_deref().map(shown))
                .with_known("built_for", (!abi::is_this_cpu(image.machine)).then_some(wanted));
            fact.evidence.extend(lists.map(|statement| asking.cite(statement)));
            fact
        }
        Problem::Foreign { path, machine } => {
            let found = abi::describe(*machine);
            let fact = Fact::new(FactName::ForeignLibrary).with("path", shown(path));
            let cited = Citation::new(&shown(path), None, format!("is built for {found}"));
            fact.with("found", found).with("wanted", wanted).citing(cited)
        }
        Problem::Unusable { path, reason } => Fact::new(FactName::UnusableLibrary)
            .with("path", shown(path))
            .with("reason", reason)
            .citing(Citation::new(&shown(path), None, reason)),
    }
}

/// How an object came to be loaded: who needs it, and who needs that one, up to the program.
pub fn chain(image: &Image, index: usize) -> impl Iterator<Item = Citation> {
    const LONGEST_CHAIN: usize = 8;
    let line = successors(image.objects.get(index), |loaded| image.objects.get(loaded.parent?));
    line.take(LONGEST_CHAIN).filter_map(|loaded| {
        let parent = &image.objects.get(loaded.parent?)?.object;
        Some(parent.cite(asks_for(loaded.role, &loaded.object.name())))
    })
}

fn asks_for(role: Role, name: &str) -> String {
    match role {
        Role::Interpreter => format!("names {name} as its loader"),
        Role::Preload => format!("starts with {name} preloaded"),
        Role::Plugin => format!("opens {name}"),
        Role::Program | Role::Needed => format!("needs {name}"),
    }
}
