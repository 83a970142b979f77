//! Sorts frames into classes by their function, module and file.

use anyhow::{Result, ensure};
use foldhash::HashMap;
use serde::Deserialize;
use wildmatch::WildMatch;

use super::list::List;
use crate::evidence::{ClassRole, ClassSet, Classifier, Named};
use crate::names;
use crate::words::file_name;

/// A kind of frame, such as an allocator's.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Class {
    pub name: String,
    #[serde(default)]
    pub about: String,
    /// Classes that each frame of this one is in too.
    #[serde(default)]
    pub part_of: List<String>,
    #[serde(default)]
    pub functions: Vec<String>,
    #[serde(default)]
    pub modules: Vec<String>,
    #[serde(default)]
    pub files: Vec<String>,
}

pub struct Classes {
    /// A class has the bit of its index.
    pub list: Vec<Class>,
    functions: Table,
    modules: Table,
    /// The patterns of modules that name a folder.
    module_paths: Table,
    files: Table,
}

#[derive(Default)]
struct Table {
    exact: HashMap<String, ClassSet>,
    /// With the text before the first wildcard, which rules most names out at once.
    globs: Vec<(String, WildMatch, ClassSet)>,
}

impl Table {
    fn add(&mut self, patterns: &[String], bits: ClassSet) {
        for pattern in patterns {
            match pattern.split_once(['*', '?']) {
                Some((start, _)) => self.globs.push((start.into(), WildMatch::new(pattern), bits)),
                None => *self.exact.entry(pattern.clone()).or_default() |= bits,
            }
        }
    }

    fn classes(&self, name: &str) -> ClassSet {
        let likely = self.globs.iter().filter(|(start, ..)| name.starts_with(start));
        let matching = likely.filter(|(_, glob, _)| glob.matches(name));
        matching.fold(self.exact.get(name).copied().unwrap_or(0), |all, (.., bits)| all | bits)
    }
}

impl Classes {
    /// Tables of one name add up.
    pub fn new(tables: Vec<Class>) -> Result<Self> {
        let empty = |name: &str| Class { name: name.into(), ..Class::default() };
        let mut list: Vec<Class> = ClassRole::NAMES.split(' ').map(empty).collect();
        for table in tables {
            match list.iter_mut().find(|class| class.name == table.name) {
                Some(class) => {
                    class.functions.extend(table.functions);
                    class.modules.extend(table.modules);
                    class.files.extend(table.files);
                    class.part_of.0.extend(table.part_of.0);
                    if class.about.is_empty() {
                        class.about = table.about;
                    }
                }
                None => list.push(table),
            }
        }
        let (count, most) = (list.len(), ClassSet::BITS as usize);
        ensure!(count <= most, "the rule files may define {most} classes of frames, not {count}");
        let [mut functions, mut modules, mut module_paths, mut files] = <[Table; 4]>::default();
        for class in &list {
            let bits = with_wholes(&list, bit_of(&list, &class.name));
            let bare: Vec<String> =
                class.functions.iter().map(|name| name.trim_start_matches('_').into()).collect();
            functions.add(&bare, bits);
            let (paths, names): (Vec<_>, Vec<_>) =
                class.modules.iter().cloned().partition(|pattern| pattern.contains('/'));
            modules.add(&names, bits);
            module_paths.add(&paths, bits);
            files.add(&class.files, bits);
        }
        Ok(Classes { list, functions, modules, module_paths, files })
    }

    /// The bit of a class; 0 if there is none of that name.
    pub fn named(&self, name: &str) -> ClassSet {
        bit_of(&self.list, name)
    }

    pub fn of_function(&self, function: &str) -> ClassSet {
        // C and C++ reserve names that start with two underscores for the implementation.
        let is_reserved = function.starts_with("__") && !function.ends_with("__");
        let name = names::bare(function);
        let as_mpi_call = names::mpi_call(&name).map_or(0, |call| self.functions.classes(&call));
        self.functions.classes(&name)
            | as_mpi_call
            | if is_reserved { ClassRole::Runtime.bit() } else { 0 }
    }
}

impl Classifier for Classes {
    fn classes(&self, named: Named, name: &str) -> ClassSet {
        match named {
            Named::Function => self.of_function(name),
            Named::Module => {
                self.modules.classes(file_name(name)) | self.module_paths.classes(name)
            }
            Named::File => self.files.classes(name),
        }
    }
}

fn bit_of(list: &[Class], name: &str) -> ClassSet {
    list.iter().position(|class| class.name == name).map_or(0, |index| 1 << index)
}

/// Adds the classes that these are part of, and theirs in turn.
fn with_wholes(list: &[Class], bits: ClassSet) -> ClassSet {
    let members = list.iter().enumerate().filter(|(index, _)| bits & (1 << index) != 0);
    let wider = members
        .flat_map(|(_, class)| class.part_of.iter())
        .fold(bits, |all, name| all | bit_of(list, name));
    if wider == bits { bits } else { with_wholes(list, wider) }
}
