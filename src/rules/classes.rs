//! Sorts frames into classes by their function, module and file.

use anyhow::{Result, ensure};
use foldhash::HashMap;
use wildmatch::WildMatch;

use super::format::Class;
use crate::evidence::Frame;
use crate::names;
use crate::words::file_name;

/// The classes that the program itself assigns or relies on. Each has the bit of its place here.
#[derive(Clone, Copy)]
pub enum Role {
    Own,
    Interposer,
    Wrapper,
    Handler,
    Runtime,
    Library,
    Main,
    Entry,
    Abort,
    Trampoline,
    LibcCall,
    LockWait,
    Waiting,
    Parked,
    ChildWait,
    MpiCall,
    MpiCollective,
    MpiSend,
    MpiReceive,
    MpiWork,
}

const ROLE_NAMES: &str = "own interposer wrapper handler runtime library main entry abort signal-trampoline libc-call \
    lock-wait waiting parked child-wait mpi-call mpi-collective mpi-send mpi-receive mpi-work";

impl Role {
    pub const fn bit(self) -> u64 {
        1 << self as u32
    }

    pub fn has(self, frame: &Frame) -> bool {
        frame.classes & self.bit() != 0
    }
}

pub struct Classes {
    /// A class has the bit of its index.
    pub list: Vec<Class>,
    functions: Table,
    modules: Table,
    files: Table,
}

#[derive(Default)]
struct Table {
    exact: HashMap<String, u64>,
    /// With the text before the first wildcard, which rules most names out at once.
    globs: Vec<(String, WildMatch, u64)>,
}

impl Table {
    fn add(&mut self, patterns: &[String], bits: u64) {
        for pattern in patterns {
            match pattern.split_once(['*', '?']) {
                Some((start, _)) => self.globs.push((start.into(), WildMatch::new(pattern), bits)),
                None => *self.exact.entry(pattern.clone()).or_default() |= bits,
            }
        }
    }

    fn classes(&self, name: &str) -> u64 {
        let matching = self
            .globs
            .iter()
            .filter(|(start, glob, _)| name.starts_with(start) && glob.matches(name));
        matching.fold(self.exact.get(name).copied().unwrap_or(0), |all, (.., bits)| all | bits)
    }
}

impl Classes {
    /// Tables of one name add up.
    pub fn new(tables: Vec<Class>) -> Result<Self> {
        let mut list: Vec<Class> = ROLE_NAMES
            .split(' ')
            .map(|name| Class { name: name.into(), ..Class::default() })
            .collect();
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
        ensure!(
            list.len() <= u64::BITS as usize,
            "the rule files may define {} classes of frames, not {}",
            u64::BITS,
            list.len()
        );
        let (mut functions, mut modules, mut files) =
            (Table::default(), Table::default(), Table::default());
        for class in &list {
            let bits = with_wholes(&list, bit_of(&list, &class.name));
            let bare: Vec<String> =
                class.functions.iter().map(|name| name.trim_start_matches('_').into()).collect();
            functions.add(&bare, bits);
            modules.add(&class.modules, bits);
            files.add(&class.files, bits);
        }
        Ok(Classes { list, functions, modules, files })
    }

    /// The bit of a class; 0 if there is none of that name.
    pub fn named(&self, name: &str) -> u64 {
        bit_of(&self.list, name)
    }

    pub fn of_function(&self, function: &str) -> u64 {
        // C and C++ reserve names that start with two underscores for the implementation.
        let is_reserved = function.starts_with("__") && !function.ends_with("__");
        let name = names::bare(function);
        let as_mpi_call = names::mpi_call(&name).map_or(0, |call| self.functions.classes(&call));
        self.functions.classes(&name)
            | as_mpi_call
            | if is_reserved { Role::Runtime.bit() } else { 0 }
    }

    pub fn of_module(&self, path: &str) -> u64 {
        self.modules.classes(file_name(path))
    }

    pub fn of_file(&self, path: &str) -> u64 {
        self.files.classes(path)
    }
}

fn bit_of(list: &[Class], name: &str) -> u64 {
    list.iter().position(|class| class.name == name).map_or(0, |index| 1 << index)
}

/// Adds the classes that these are part of, and theirs in turn.
fn with_wholes(list: &[Class], bits: u64) -> u64 {
    let members = list.iter().enumerate().filter(|(index, _)| bits & (1 << index) != 0);
    let wider = members
        .flat_map(|(_, class)| class.part_of.iter())
        .fold(bits, |all, name| all | bit_of(list, name));
    if wider == bits { bits } else { with_wholes(list, wider) }
}
