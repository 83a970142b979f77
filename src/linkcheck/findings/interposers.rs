//! Preloaded wrappers of allocator and I/O calls that look up the real function when they are called.

use std::collections::BTreeMap;

use crate::evidence::{Fact, FactName};
use crate::linkcheck::dynamic::{Code, Object};
use crate::linkcheck::load::{Image, Role};
use crate::rules::Classes;

const LOOK_UPS: [&str; 2] = ["dlsym", "dlvsym"];

/// What a finding calls each group of functions, and the classes that it is made of.
const GROUPS: [(&str, &[&str]); 2] =
    [("allocator", &["allocator-call", "mapping-call"]), ("I/O", &["file-call"])];

/// How many of the wrapped functions are named.
const MOST_NAMED: usize = 5;

pub fn lazy(image: &Image, classes: &Classes) -> impl Iterator<Item = Fact> {
    let preloads = image.objects.iter().filter(|loaded| loaded.role == Role::Preload);
    let looking_up =
        preloads.filter(|loaded| LOOK_UPS.iter().any(|name| loaded.object.symbols.imports(name)));
    looking_up.flat_map(move |loaded| {
        let code = Code::read(&loaded.object);
        GROUPS.into_iter().filter_map(move |(calls, names)| {
            let group = names.iter().fold(0, |group, name| group | classes.named(name));
            let is_wanted = |name: &str| classes.of_function(name) & group != 0;
            wrappers(&loaded.object, code.as_ref(), calls, is_wanted)
        })
    })
}

/// Where the code cannot be followed, importing `dlsym` has to stand for calling it.
fn wrappers(
    object: &Object,
    code: Option<&Code>,
    calls: &str,
    is_wanted: impl Fn(&str) -> bool,
) -> Option<Fact> {
    let exported = object.symbols.all.iter().filter(|symbol| symbol.is_exported());
    let wrappers = exported.filter_map(|symbol| {
        let name = str::from_utf8(object.symbols.name(symbol)).ok()?;
        is_wanted(name).then_some((name, symbol.entry.st_value))
    });
    let lazy = BTreeMap::from_iter(wrappers)
        .into_iter()
        .filter(|(_, address)| code.is_none_or(|code| code.reaches(*address, &LOOK_UPS)));
    let lazy: Vec<_> = lazy.map(|(name, _)| name).take(MOST_NAMED).collect();
    let functions = (!lazy.is_empty()).then(|| lazy.join(", "))?;
    let how = if code.is_some() { "which can call dlsym" } else { "and imports dlsym" };
    let fact = Fact::new(FactName::LazyInterposer)
        .citing(object.cite(format!("defines {functions}, {how}")));
    Some(fact.with("library", object.name()).with("calls", calls).with("functions", functions))
}
