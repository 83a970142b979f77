//! Variables that a program and its plugin fail to share.

use foldhash::HashMap;
use goblin::elf::sym::{STB_GLOBAL, STV_DEFAULT};

use super::uses::Uses;
use crate::evidence::{Fact, FactName};
use crate::linkcheck::dynamic::{Object, Symbol, Symbols};
use crate::linkcheck::load::{Image, Loaded};

/// Variables that a plugin defines and uses, and that the program also has but does not export:
/// the linker exports only what the libraries on its command line mention.
pub fn unexported(image: &Image) -> impl Iterator<Item = Fact> {
    let program = image.program();
    let plugins: Vec<_> = image.objects.iter().filter(|loaded| loaded.late).collect();
    let full = (!plugins.is_empty()).then(|| Symbols::full(&program.elf));
    let full = full.flatten().unwrap_or_default();
    plugins.into_iter().flat_map(move |Loaded { object: plugin, .. }| {
        unexported_to(program, &full, plugin).into_iter().map(move |own| {
            let name = plugin.symbols.demangled(own);
            let hidden = format!("defines {name}, but not in its dynamic symbol table");
            Fact::new(FactName::UnexportedVariable)
                .with("symbol", &name)
                .with("owner", program.name())
                .with("library", plugin.name())
                .citing(program.cite(hidden))
                .citing(plugin.cite(format!("defines and uses {name}")))
        })
    })
}

fn unexported_to<'a>(program: &Object, full: &Symbols, plugin: &'a Object) -> Vec<&'a Symbol> {
    let is_global = |symbol: &&Symbol| {
        symbol.is_variable()
            && symbol.entry.st_bind() == STB_GLOBAL
            && symbol.entry.st_visibility() == STV_DEFAULT
    };
    let (symbols, uses) = (&plugin.symbols, Uses::of(plugin));
    let variables = symbols.all.iter().filter(|symbol| symbol.is_variable());
    let mut candidates: HashMap<_, _> = variables.map(|own| (symbols.name(own), own)).collect();
    for exported in &program.symbols.all {
        candidates.remove(program.symbols.name(exported));
    }
    let in_both =
        full.all.iter().filter(is_global).filter_map(|symbol| candidates.remove(full.name(symbol)));
    let split = in_both.filter(|own| {
        plugin.is_writable(own.entry.st_value)
            && (uses.relocates(own) || uses.addresses(own) == Some(true))
    });
    split.collect()
}
