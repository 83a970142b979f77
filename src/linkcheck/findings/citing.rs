//! Names an ELF file as the source of a statement.

use crate::evidence::Citation;
use crate::linkcheck::dynamic::Object;

pub fn path(object: &Object) -> String {
    object.elf.path.to_string_lossy().into_owned()
}

pub fn cite(object: &Object, statement: impl Into<String>) -> Citation {
    Citation::new(&path(object), None, statement)
}
