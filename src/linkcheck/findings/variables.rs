//! Variables that a program and a library both define, where that does harm.
//!
//! Most such pairs are sound: the loader binds every use to the program's copy, and the other lies
//! idle. What decides is how the library reaches the variable. Through a relocation, it gets the
//! program's copy; by its own address, it keeps to its own.

use std::rc::Rc;

use goblin::elf::sym::{STB_GLOBAL, STB_GNU_UNIQUE};

use super::definitions::Definitions;
use super::uses::Uses;
use crate::evidence::{Fact, FactName};
use crate::linkcheck::dynamic::{Binding, Symbol};
use crate::linkcheck::load::{Image, Role};

/// Two libraries are not compared: where they keep variables of one name apart, they mostly mean to.
pub fn clashes<'a>(
    image: &'a Image,
    definitions: &'a Definitions,
) -> impl Iterator<Item = Fact> + 'a {
    let program = Rc::new(Uses::of(image.program()));
    image.objects.iter().skip(1).flat_map(move |loaded| {
        let (program, library) = (Rc::clone(&program), Uses::of(&loaded.object));
        let symbols = &loaded.object.symbols;
        symbols.all.iter().filter(|symbol| symbol.is_variable()).filter_map(move |own| {
            let mut definitions = definitions.of(symbols.name(own), symbols.version(own));
            let first = definitions.next().filter(|first| first.owner.role == Role::Program)?;
            let has_version = first.owner.object.symbols.version(first.symbol).is_some();
            if !first.symbol.is_variable() || own.is_superseded() && !has_version {
                return None;
            }
            let is_copied =
                first.symbol.binding == Binding::Copy && definitions.next()?.is_in(loaded);
            Pair { program: &program, first: first.symbol, library: &library, own, is_copied }
                .harm()
        })
    })
}

/// One variable: `first` in the program, and `own` in the library.
struct Pair<'a> {
    program: &'a Uses<'a>,
    first: &'a Symbol,
    library: &'a Uses<'a>,
    own: &'a Symbol,
    /// The program's is a copy relocation of this library's, and not of an earlier one's.
    is_copied: bool,
}

impl Pair<'_> {
    fn harm(&self) -> Option<Fact> {
        let Pair { library, own, .. } = self;
        let is_writable = library.object.is_writable(own.entry.st_value);
        let looks_outside = !library.object.symbolic || own.entry.st_bind() == STB_GNU_UNIQUE;
        let is_shared = looks_outside && library.relocates(own);
        let (size, library_size) = self.sizes();
        if self.is_copied && size != library_size || is_shared && is_writable && size < library_size
        {
            Some(self.resized())
        } else if !is_writable {
            None
        } else if is_shared {
            self.constructed_twice()
        } else {
            self.split()
        }
    }

    fn resized(&self) -> Fact {
        let (size, library_size) = self.sizes();
        let change = if size < library_size { "larger" } else { "smaller" };
        let fact = self.fact(FactName::ResizedVariable, &format!("which is {change}"));
        fact.with("size", size).with("library_size", library_size).with("change", change)
    }

    fn constructed_twice(&self) -> Option<Fact> {
        let both_construct = !self.is_copied
            && !self.is_inline()
            && self.program.constructs(self.first)
            && self.library.constructs(self.own);
        both_construct.then(|| {
            self.fact(FactName::VariableConstructedTwice, "and constructs the program's copy")
        })
    }

    fn split(&self) -> Option<Fact> {
        let Pair { library, own, .. } = self;
        let (why, how) = if library.object.symbolic {
            (Some("it was linked with -Bsymbolic"), "and has the SYMBOLIC flag")
        } else if own.is_protected() {
            (Some("the variable has protected visibility"), "with protected visibility")
        } else {
            (None, "and reaches it without a relocation")
        };
        let is_used = if library.relocates(own) { Some(true) } else { library.addresses(own) };
        let proof = match (is_used, self.is_inline()) {
            (Some(true), false) => "use",
            (Some(true), true) => "inline",
            (None, false) if why.is_some() => "flag",
            _ => return None,
        };
        Some(self.fact(FactName::SplitVariable, how).with("proof", proof).with_known("why", why))
    }

    /// C++ emits the statics of templates and inline functions, weak or unique, wherever they are
    /// used. A guard lets only one constructor run.
    fn is_inline(&self) -> bool {
        !self.is_copied
            && [self.first, self.own].iter().any(|symbol| symbol.entry.st_bind() != STB_GLOBAL)
    }

    fn sizes(&self) -> (u64, u64) {
        (self.first.entry.st_size, self.own.entry.st_size)
    }

    fn fact(&self, kind: FactName, in_library: &str) -> Fact {
        let (program, library) = (self.program.object, self.library.object);
        let name = library.symbols.demangled(self.own);
        let (size, library_size) = self.sizes();
        let has = if self.is_copied { "holds a copy relocation of" } else { "defines" };
        Fact::new(kind)
            .with("symbol", &name)
            .with("owner", program.name())
            .with("library", library.name())
            .with("copied", self.is_copied)
            .citing(program.cite(format!("{has} {name}, of {size} bytes")))
            .citing(library.cite(format!("defines {name}, of {library_size} bytes, {in_library}")))
    }
}
