//! How an object reaches its own variables.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use foldhash::HashSet;

use crate::linkcheck::dynamic::{Binding, Code, Object, Symbol, tables};

/// Limits what is remembered of the pointers in one file's data.
const MOST_POINTERS: usize = 1 << 20;

/// Each answer costs a pass over the file, so it is worked out only when asked for.
pub struct Uses<'a> {
    pub object: &'a Object,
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
    pub fn of(object: &'a Object) -> Self {
        let (relocated, addressed, constructed) = Default::default();
        Uses { object, relocated, addressed, constructed }
    }

    /// By this name or by an alias, as `environ` is of `__environ`.
    pub fn relocates(&self, variable: &Symbol) -> bool {
        let relocated = self.relocated.get_or_init(|| {
            let variables = self.object.symbols.all.iter().filter(|symbol| symbol.is_variable());
            let bound = variables.filter(|symbol| symbol.binding != Binding::None);
            bound.map(|symbol| symbol.entry.st_value).collect()
        });
        relocated.contains(&variable.entry.st_value)
    }

    /// `None` if the code could not be read, and no pointer in the data settles it.
    pub fn addresses(&self, variable: &Symbol) -> Option<bool> {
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

    pub fn constructs(&self, variable: &Symbol) -> bool {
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
    tables::relocations(&object.elf, |relocation, _| {
        let target =
            relocation.r_addend.filter(|_| relocation.r_sym == 0 && targets.len() < MOST_POINTERS);
        targets.extend(target.map(i64::cast_unsigned).filter(|target| object.is_writable(*target)));
    })?;
    Ok(targets)
}
