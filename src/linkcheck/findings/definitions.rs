//! The loader's symbol look-up: the first object in load order with a fitting definition wins.

use foldhash::HashMap;

use crate::linkcheck::dynamic::{Symbol, Version};
use crate::linkcheck::load::{Image, Loaded};

/// Real programs stay far below this, even for C++ templates that every library instantiates.
const MOST_DEFINITIONS: usize = 256;

#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub owner: &'a Loaded,
    pub symbol: &'a Symbol,
}

impl Definition<'_> {
    pub fn is_in(&self, loaded: &Loaded) -> bool {
        std::ptr::eq(self.owner, loaded)
    }
}

pub struct Definitions<'a>(HashMap<&'a [u8], Vec<Definition<'a>>>);

impl<'a> Definitions<'a> {
    pub fn new(image: &'a Image) -> Definitions<'a> {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::default();
        for owner in &image.objects {
            let symbols = &owner.object.symbols;
            for symbol in symbols.all.iter().filter(|symbol| symbol.is_exported()) {
                let definitions =
                    by_name.entry(symbols.name(symbol)).or_insert_with(|| Vec::with_capacity(1));
                if definitions.len() < MOST_DEFINITIONS {
                    definitions.push(Definition { owner, symbol });
                }
            }
        }
        Definitions(by_name)
    }

    /// In the loader's order. A definition without a version meets a request for any.
    pub fn of(
        &self,
        name: &[u8],
        wanted: Option<&Version>,
    ) -> impl Iterator<Item = Definition<'a>> {
        self.0.get(name).into_iter().flatten().copied().filter(move |definition| {
            let offered = definition.owner.object.symbols.version(definition.symbol);
            wanted.zip(offered).is_none_or(|(wanted, offered)| wanted.name == offered.name)
        })
    }
}
