//! Loads the program, its preloads, and then what each object needs, breadth first.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::image::{Failure, Image, Loaded, Problem, Role};
use super::request::Request;
use super::search::{Found, LibraryFinder};
use super::system;
use crate::elf::Sysroot;
use crate::evidence::{Warning, WarningCode};
use crate::input::folder_of;
use crate::linkcheck::dynamic::{Object, tables};

const MOST_LIBRARIES: usize = 2048;
const MOST_SYMBOL_BYTES: usize = 160 << 20;

/// The set-user-ID and set-group-ID bits of a file's mode.
const SET_ID: u32 = 0o6000;

struct Loader {
    finder: LibraryFinder,
    image: Image,
    /// Mapped first of all, but it takes its place in the order only when something needs it.
    interpreter: Option<Found>,
    /// How many objects have had their needs loaded.
    settled: usize,
    symbol_bytes: usize,
}

pub fn load(request: &Request) -> Result<Image> {
    let folder = request.sysroot.as_ref().map(|folder| {
        let real = folder.read_dir().and_then(|_| folder.canonicalize());
        real.with_context(|| format!("cannot use {} as the sysroot", folder.display()))
    });
    let root = Sysroot(folder.transpose()?);
    load_under(root, request).with_context(|| format!("cannot check {}", request.program.display()))
}

fn load_under(root: Sysroot, request: &Request) -> Result<Image> {
    let program = Object::read(tables::open(&request.program)?)?;
    let file = request.program.metadata()?;
    let is_musl = program.interpreter.as_ref().is_some_and(|path| path.contains("ld-musl"));
    ensure!(!is_musl, "it uses musl's loader, and only glibc's rules are known");
    let is_static = program.interpreter.is_none() && program.needed.is_empty();
    // The variables describe this machine, and the loader drops them for a set-ID program.
    let heeds_environment = root.is_this_machine() && file.mode() & SET_ID == 0 && !is_static;
    let variable = |value| if heeds_environment { value } else { "" };
    let of_system = if is_static { String::new() } else { system::preloads(&root) };
    let listed = format!("{} {of_system}", variable(&request.ld_preload));
    let library_path = variable(&request.ld_library_path);

    // For the program alone, `$ORIGIN` is where its links lead.
    let path = request.program.canonicalize()?;
    let machine = program.elf.layout.machine;
    let mut loader = Loader {
        finder: LibraryFinder::new(root, machine, request, library_path, folder_of(&path)),
        image: Image { machine, objects: Vec::new(), failures: Vec::new(), warnings: Vec::new() },
        interpreter: None,
        settled: 0,
        symbol_bytes: 0,
    };
    loader.add(program, (&path, "path"), Role::Program, None)?;
    if !loader.find_interpreter()? {
        return Ok(loader.image);
    }

    if is_static && !request.preloads.is_empty() {
        let message = "it is linked statically, so nothing is preloaded into it";
        let source = request.program.to_string_lossy();
        loader.image.warnings.push(Warning::new(WarningCode::StaticProgram, &source, message));
    } else {
        for name in &request.preloads {
            loader.ask_on_this_machine(name, Role::Preload)?;
        }
    }
    for name in listed.split([' ', '\t', ':']).filter(|name| !name.is_empty()) {
        loader.ask(name, Role::Preload, 0)?;
    }
    loader.settle()?;

    let at_start = loader.image.objects.len();
    for name in &request.plugins {
        loader.ask_on_this_machine(name, Role::Plugin)?;
        loader.settle()?;
    }
    loader.image.objects.iter_mut().skip(at_start).for_each(|loaded| loaded.late = true);
    Ok(loader.image)
}

impl Loader {
    /// False if the program names a loader that is not there, so that nothing else would happen.
    fn find_interpreter(&mut self) -> Result<bool> {
        let Some(name) = self.image.program().interpreter.clone() else { return Ok(true) };
        match self.finder.first_of(vec![(self.finder.root.place(&name), "PT_INTERP")])? {
            Ok(found) => {
                self.finder.use_loader(&found.elf.path);
                self.interpreter = Some(found);
            }
            Err(problem) => self.admit(&name, Role::Interpreter, 0, Err(problem))?,
        }
        Ok(self.interpreter.is_some())
    }

    fn settle(&mut self) -> Result<()> {
        while let Some(loaded) = self.image.objects.get(self.settled) {
            for name in loaded.object.needed.clone() {
                self.ask(&name, Role::Needed, self.settled)?;
            }
            self.settled += 1;
        }
        Ok(())
    }

    /// For what the user named: a path is not under the sysroot, and a bare name may be a file here.
    fn ask_on_this_machine(&mut self, name: &str, role: Role) -> Result<()> {
        if !name.contains('/') && !Path::new(name).is_file() {
            return self.ask(name, role, 0);
        }
        let outcome = self.finder.first_of(vec![(name.into(), "path")])?;
        self.admit(name, role, 0, outcome)
    }

    fn ask(&mut self, name: &str, role: Role, parent: usize) -> Result<()> {
        let has_failed = |failure: &Failure| failure.name == name && failure.role == role;
        if self.image.named(name).is_some() || self.image.failures.iter().any(has_failed) {
            return Ok(());
        }
        let is_named = |found: &mut Found| found.path.file_name().is_some_and(|own| own == name);
        let outcome = if let Some(interpreter) = self.interpreter.take_if(is_named) {
            Ok(interpreter)
        } else if name.contains('/') {
            let paths = self.finder.expand(name, &self.image.objects[parent].origin);
            self.finder.first_of(paths.into_iter().map(|path| (path, "path")).collect())?
        } else {
            self.finder.find(name, &self.image.objects, parent)?
        };
        self.admit(name, role, parent, outcome)
    }

    fn admit(
        &mut self,
        name: &str,
        role: Role,
        parent: usize,
        outcome: Result<Found, Problem>,
    ) -> Result<()> {
        let count = self.image.objects.len() + self.image.failures.len();
        ensure!(count <= MOST_LIBRARIES, "it needs over {MOST_LIBRARIES} libraries");
        let problem = match outcome {
            Err(problem) => problem,
            Ok(Found { path, elf, found_by }) => {
                let (identity, real_path) = (identity(&elf.path)?, elf.path.clone());
                let mut objects = self.image.objects.iter_mut();
                if let Some(same) = objects.find(|loaded| loaded.identity == identity) {
                    same.names.insert(name.into());
                    return Ok(());
                }
                match Object::read(elf) {
                    Ok(object) => {
                        let loaded = self.add(object, (&path, found_by), role, Some(parent))?;
                        loaded.names.insert(name.into());
                        return Ok(());
                    }
                    Err(error) => Problem::Unusable { path: real_path, reason: error.to_string() },
                }
            }
        };
        self.image.failures.push(Failure { name: name.into(), role, parent, problem });
        Ok(())
    }

    fn add(
        &mut self,
        object: Object,
        (path, found_by): (&Path, &'static str),
        role: Role,
        parent: Option<usize>,
    ) -> Result<&mut Loaded> {
        self.symbol_bytes += object.weight();
        let (fits, most) = (self.symbol_bytes <= MOST_SYMBOL_BYTES, MOST_SYMBOL_BYTES >> 20);
        ensure!(fits, "it and its libraries have over {most} MiB of symbols");
        if let Some(reason) = &object.unread {
            let message = format!("its symbols are not checked: {reason}");
            let warning = Warning::new(WarningCode::SymbolsUnread, &object.path(), message);
            self.image.warnings.push(warning);
        }
        Ok(self.image.objects.push_mut(Loaded {
            names: BTreeSet::from_iter(object.soname.clone()),
            identity: identity(&object.elf.path)?,
            object,
            role,
            parent,
            found_by,
            late: false,
            origin: folder_of(path).into(),
        }))
    }
}

/// Device and inode, by which the loader knows a file that it has under another name.
fn identity(path: &Path) -> std::io::Result<(u64, u64)> {
    path.metadata().map(|file| (file.dev(), file.ino()))
}
