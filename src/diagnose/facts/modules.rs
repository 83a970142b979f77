//! What the modules of a crashed process say: that one is there at all, or there twice.

use crate::diagnose::blame::cite_frame;
use crate::evidence::{ClassRole as Is, Fact, FactName, Process};
use crate::words::file_name;

pub fn find(process: &Process) -> Vec<Fact> {
    let Some(thread) = process.suspected_thread() else { return Vec::new() };
    let mapped = process.modules.iter().map(|module| (&module.path, module.classes));
    let in_stack = thread.frames.iter().filter_map(|it| Some((it.module.as_ref()?, it.classes)));
    let telling = mapped.chain(in_stack).filter(|(_, classes)| Is::TellingModule.is_in(*classes));
    let mut names: Vec<&str> = telling.map(|(path, _)| file_name(path)).collect();
    names.sort_unstable();
    names.dedup();
    let mut facts = Vec::from_iter(
        names.into_iter().map(|name| Fact::new(FactName::Loaded).with("name", name)),
    );

    // `libz.so.1` and `libz.so.1.3` can be one file, so only the first number counts.
    let versions = thread.frames.iter().enumerate().filter_map(|(at, frame)| {
        let (stem, version) = frame.module_name()?.split_once(".so.")?;
        (!Is::Handler.has(frame)).then_some((stem, version.split('.').next(), at))
    });
    let mut versions: Vec<_> = versions.collect();
    versions.sort_unstable();
    if let Some(pair) = versions.windows(2).find(|it| it[0].0 == it[1].0 && it[0].1 != it[1].1) {
        let name = |which: usize| thread.frames[pair[which].2].module_name();
        let mut fact = Fact::new(FactName::TwoVersions)
            .with_known("first_module", name(0))
            .with_known("second_module", name(1));
        fact.evidence.extend(pair.iter().filter_map(|(.., at)| cite_frame(process, thread, *at)));
        facts.push(fact);
    }
    facts
}
