//! Variables that two objects define, where that does harm.
//!
//! Most such pairs are sound: the loader binds every use to the first copy, and the other lies idle.
//! What decides is how the library that loses reaches the variable. Through a relocation, it gets
//! the first copy; by its own address, it keeps to its own.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use goblin::elf::sym::{STB_GLOBAL, STB_GNU_UNIQUE, STV_DEFAULT};

use super::citing::cite;
use super::scope::{Definition, Scope};
use crate::evidence::Fact;
use crate::linkcheck::elf::{Binding, Code, ElfFile, Object, Symbol, Symbols};
use crate::linkcheck::load::{Image, Loaded, Role};

/// Limits what is remembered of the pointers in one file's data.
const MOST_POINTERS: usize = 1 << 20;

/// How an object uses its own variables. Each answer costs a pass over the file, so waits for need.
struct Uses<'a> {
    object: &'a Object,
    relocated: OnceCell<HashSet<u64>>,
    addressed: OnceCell<Addressed>,
    constructed: OnceCell<HashSet<u64>>,
}

struct Addressed {
    addresses: BTreeSet<u64>,
    /// Whether instructions were read too, so that an address which is absent is unused.
    complete: bool,
}

impl<'a> Uses<'a> {
    fn of(object: &'a Object) -> Self {
        Uses {
            object,
            relocated: OnceCell::new(),
            addressed: OnceCell::new(),
            constructed: OnceCell::new(),
        }
    }

    /// By this name or by an alias, as `environ` is of `__environ`.
    fn relocates(&self, variable: &Symbol) -> bool {
        let relocated = self.relocated.get_or_init(|| {
            let variables = self.object.symbols.all.iter().filter(|symbol| symbol.is_variable());
            variables
                .filter(|symbol| symbol.binding != Binding::None)
                .map(|symbol| symbol.entry.st_value)
                .collect()
        });
        relocated.contains(&variable.entry.st_value)
    }

    /// `None` if the code could not be read, and no pointer in the data settles it.
    fn addresses(&self, variable: &Symbol) -> Option<bool> {
        let Addressed { addresses, complete } = self.addressed.get_or_init(|| {
            let code = Code::read(self.object);
            let mut addresses = code.as_ref().map(Code::data_addressed).unwrap_or_default();
            addresses.extend(pointers_in_data(self.object).unwrap_or_default());
            Addressed { addresses, complete: code.is_some() }
        });
        let start = variable.entry.st_value;
        let is_addressed =
            addresses.range(start..start.saturating_add(variable.entry.st_size)).next().is_some();
        (is_addressed || *complete).then_some(is_addressed)
    }

    fn constructs(&self, variable: &Symbol) -> bool {
        let constructed = self.constructed.get_or_init(|| {
            let code = self.object.symbols.imports("__cxa_atexit").then(|| Code::read(self.object));
            code.flatten().map(|code| code.objects_constructed()).unwrap_or_default()
        });
        constructed.contains(&variable.entry.st_value)
    }
}

/// The targets of relative relocations. Outside x86, a GOT slot that the linker bound is one.
fn pointers_in_data(object: &Object) -> anyhow::Result<BTreeSet<u64>> {
    let mut targets = BTreeSet::new();
    ElfFile::open(&object.path)?.relocations(|relocation, _| {
        let target =
            relocation.r_addend.filter(|_| relocation.r_sym == 0 && targets.len() < MOST_POINTERS);
        targets.extend(target.map(i64::cast_unsigned).filter(|target| object.is_writable(*target)));
    })?;
    Ok(targets)
}

/// Each library's variables, against the copies that the program puts before them.
/// Two libraries that keep apart variables of one name mostly mean to.
pub fn clashes<'a>(image: &'a Image, scope: &'a Scope) -> impl Iterator<Item = Fact> + 'a {
    let program = Rc::new(Uses::of(image.program()));
    image.objects.iter().skip(1).flat_map(move |library| {
        let (program, uses) = (Rc::clone(&program), Uses::of(&library.object));
        let symbols = &library.object.symbols;
        symbols.all.iter().filter(|symbol| symbol.is_variable()).filter_map(move |own| {
            let first = scope.definitions(symbols.name(own), symbols.version(own)).next()?;
            let has_version = first.owner.object.symbols.version(first.symbol).is_some();
            let is_rival = first.owner.role == Role::Program && first.symbol.is_variable();
            (is_rival && (has_version || !own.is_superseded()))
                .then(|| clash(first, &program, own, &uses))?
        })
    })
}

fn clash(first: Definition, program: &Uses, own: &Symbol, library: &Uses) -> Option<Fact> {
    let is_copy = first.symbol.binding == Binding::Copy;
    let is_writable = library.object.is_writable(own.entry.st_value);
    let is_unique = own.entry.st_bind() == STB_GNU_UNIQUE;
    // C++ emits the statics of templates and inline functions, weak or unique, wherever they are
    // used. A guard lets only one constructor run.
    let is_inline = !is_copy && [own, first.symbol].iter().any(|symbol| symbol.entry.st_bind() != STB_GLOBAL);
    let is_shared = library.relocates(own) && (!library.object.symbolic || is_unique);
    let (size, library_size) = (first.symbol.entry.st_size, own.entry.st_size);
    let name = library.object.symbols.demangled(own);
    let fact = |kind| {
        let definition = if is_copy { "holds a copy relocation of" } else { "defines" };
        Fact::new(kind)
            .with("symbol", &name)
            .with("owner", program.object.name())
            .with("library", library.object.name())
            .with("copied", if is_copy { "yes" } else { "no" })
            .citing(cite(program.object, format!("{definition} {name}, of {size} bytes")))
    };
    let in_library =
        |how: &str| cite(library.object, format!("defines {name}, of {library_size} bytes, {how}"));

    if is_copy && size != library_size || is_shared && is_writable && size < library_size {
        let change = if size < library_size { "larger" } else { "smaller" };
        let fact = fact("resized-variable").with("size", size).with("library_size", library_size);
        Some(fact.with("change", change).citing(in_library(&format!("which is {change}"))))
    } else if !is_writable {
        None
    } else if is_shared {
        (!is_copy && !is_inline && program.constructs(first.symbol) && library.constructs(own)).then(
            || {
                fact("variable-constructed-twice")
                    .citing(in_library("and constructs the program's copy"))
            },
        )
    } else {
        let (why, how) = match (library.object.symbolic, own.is_protected()) {
            (true, _) => (Some("it was linked with -Bsymbolic"), "and has the SYMBOLIC flag"),
            (_, true) => {
                (Some("the variable has protected visibility"), "with protected visibility")
            }
            _ => (None, "and reaches it without a relocation"),
        };
        let proof = match if library.relocates(own) { Some(true) } else { library.addresses(own) } {
            Some(true) if is_inline => "inline",
            Some(true) => "use",
            None if why.is_some() && !is_inline => "flag",
            _ => return None,
        };
        Some(
            fact("split-variable")
                .with("proof", proof)
                .with_known("why", why)
                .citing(in_library(how)),
        )
    }
}

/// Variables that a plugin defines and uses, and that the program also has but does not export:
/// the linker exports only what the libraries on its command line mention.
pub fn unexported(image: &Image) -> impl Iterator<Item = Fact> {
    let program = image.program();
    let plugins: Vec<_> = image.objects.iter().filter(|loaded| loaded.late).collect();
    let full =
        (!plugins.is_empty()).then(|| Symbols::full(&ElfFile::open(&program.path).ok()?).ok());
    let full = full.flatten().unwrap_or_default();
    plugins.into_iter().flat_map(move |Loaded { object: plugin, .. }| {
        unexported_to(program, &full, plugin).into_iter().map(move |own| {
            let name = plugin.symbols.demangled(own);
            Fact::new("unexported-variable")
                .with("symbol", &name)
                .with("owner", program.name())
                .with("library", plugin.name())
                .citing(cite(
                    program,
                    format!("defines {name}, but not in its dynamic symbol table"),
                ))
                .citing(cite(plugin, format!("defines and uses {name}")))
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
    let mut candidates: HashMap<_, _> = symbols
        .all
        .iter()
        .filter(|symbol| symbol.is_variable())
        .map(|own| (symbols.name(own), own))
        .collect();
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
