//! Symbol versions and symbols that an object asks for, and that nothing provides.

use std::cmp::Reverse;

use super::definitions::Definitions;
use crate::evidence::{Fact, FactName};
use crate::linkcheck::dynamic::{Binding, Symbol, Version};
use crate::linkcheck::load::{Image, Loaded, Role};

/// How libstdc++ marks the `std::string` and `std::list` of its newer ABI in a mangled name.
const NEW_STRING_ABI: &str = "cxx11";

/// Each object's newest missing version comes first, since that is the one to install.
pub fn versions(image: &Image) -> impl Iterator<Item = Fact> {
    image.objects.iter().flat_map(move |asking| {
        let wanted = asking.object.symbols.versions.values();
        let mut missing: Vec<_> =
            wanted.filter_map(|version| Some((version, lacking(image, version)?))).collect();
        missing.sort_by_cached_key(|(version, _)| Reverse(numbers(&version.name)));
        missing.into_iter().map(move |(version, library)| missing_version(asking, version, library))
    })
}

/// The library that should define a version, if it does not.
fn lacking<'a>(image: &'a Image, version: &Version) -> Option<&'a Loaded> {
    let library = image.named(version.needed_from.as_ref()?)?;
    let is_defined = library.object.symbols.defined_versions().any(|name| name == version.name);
    (!is_defined && !version.weak && library.object.unread.is_none()).then_some(library)
}

fn missing_version(asking: &Loaded, version: &Version, library: &Loaded) -> Fact {
    let offered = || library.object.symbols.defined_versions();
    let family = |name: &str| name.split(|c: char| c.is_ascii_digit()).next().map(String::from);
    let newest = offered()
        .filter(|name| family(name) == family(&version.name))
        .max_by_key(|name| numbers(name));
    // Of a library with no versions at all, the loader only warns.
    let (fact, statement) = if offered().next().is_none() {
        (FactName::UnversionedLibrary, "defines no symbol versions".into())
    } else {
        let newest = newest.map(|newest| format!("; its newest is {newest}")).unwrap_or_default();
        (FactName::MissingVersion, format!("does not define {}{newest}", version.name))
    };
    let need = format!("needs version {} of {}", version.name, library.object.name());
    Fact::new(fact)
        .with("version", &version.name)
        .with_known("newest", newest)
        .with("glibc", version.name.starts_with("GLIBC_"))
        .with("library", library.object.name())
        .with("path", library.object.path())
        .with("found_by", library.found_by)
        .with("needed_by", asking.object.name())
        .citing(asking.object.cite(need))
        .citing(library.object.cite(statement))
}

/// `GLIBC_2.34` is newer than `GLIBC_2.4`.
fn numbers(version: &str) -> Vec<u64> {
    version.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

pub fn symbols<'a>(
    image: &'a Image,
    definitions: &'a Definitions,
) -> impl Iterator<Item = Fact> + 'a {
    // A library that is missing or unread may well define them.
    let all_known = image.failures.iter().all(|failure| failure.role == Role::Preload)
        && image.objects.iter().all(|loaded| loaded.object.unread.is_none());
    image.objects.iter().filter(move |_| all_known).flat_map(move |asking| {
        let symbols = &asking.object.symbols;
        let mut versions = symbols.versions.values().filter_map(|version| lacking(image, version));
        let lacks_a_version =
            versions.any(|library| library.object.symbols.defined_versions().next().is_some());
        let unresolved = symbols.all.iter().filter(move |symbol| {
            let is_asked_for = symbol.binding == Binding::Copy
                || symbol.is_undefined() && symbol.binding != Binding::None;
            let mut definitions = definitions.of(symbols.name(symbol), symbols.version(symbol));
            !lacks_a_version
                && is_asked_for
                && !symbol.is_weak()
                && !definitions.any(|definition| !definition.is_in(asking))
        });
        unresolved.map(move |symbol| undefined_symbol(image, asking, symbol))
    })
}

fn undefined_symbol(image: &Image, asking: &Loaded, symbol: &Symbol) -> Fact {
    let symbols = &asking.object.symbols;
    let name = symbols.demangled(symbol);
    let version = symbols.version(symbol);
    let expected_in = version.and_then(|version| image.named(version.needed_from.as_ref()?));
    let fails = match (symbol.binding, asking.role) {
        // A library that is checked alone gets symbols from whichever program loads it.
        _ if image.program().interpreter.is_none() => "without-host",
        (Binding::Lazy, Role::Program) => "when-program-calls",
        (Binding::Lazy, _) => "when-library-calls",
        _ => "at-load",
    };
    let mangled = String::from_utf8_lossy(symbols.name(symbol));
    let at_version = version.map(|version| format!("@{}", version.name)).unwrap_or_default();
    let statement = format!("uses {mangled}{at_version}, which no loaded file defines");
    let string_abi = mangled.contains(NEW_STRING_ABI).then_some("_GLIBCXX_USE_CXX11_ABI");
    Fact::new(FactName::UndefinedSymbol)
        .with("symbol", name)
        .with("needed_by", asking.object.name())
        .with("fails", fails)
        .with_known("version", version.map(|version| &version.name))
        .with_known("expected_in", expected_in.map(|library| library.object.path()))
        .with_known("string_abi", string_abi)
        .citing(asking.object.cite(statement))
}
