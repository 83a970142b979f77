//! Finds the `.dwo` and `.dwp` files of a program built with `-gsplit-dwarf`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use addr2line::{LookupContinuation, LookupResult, SplitDwarfLoad};
use gimli::DwarfPackage;

use super::scopes;
use super::sections::{self, DebugBytes, Dwarf};
use crate::elf::Elf;
use crate::symbols::search::SearchPaths;

pub struct SplitFiles {
    program: PathBuf,
    search: Arc<SearchPaths>,
    package: OnceLock<Option<DwarfPackage<DebugBytes>>>,
    /// The first file that was not found.
    missing: OnceLock<PathBuf>,
}

impl SplitFiles {
    pub fn new(program: &Path, search: Arc<SearchPaths>) -> Self {
        SplitFiles {
            program: program.into(),
            search,
            package: OnceLock::new(),
            missing: OnceLock::new(),
        }
    }

    /// Runs one of addr2line's look-ups to its end, and loads the files that it asks for.
    pub fn complete<L: LookupContinuation<Buf = DebugBytes>>(
        &self,
        mut lookup: LookupResult<L>,
    ) -> L::Output {
        loop {
            lookup = match lookup {
                LookupResult::Output(output) => return output,
                LookupResult::Load { load, continuation } => {
                    continuation.resume(self.load(&load).map(Arc::new))
                }
            };
        }
    }

    pub fn missing(&self) -> Option<PathBuf> {
        self.missing.get().cloned()
    }

    fn load(&self, wanted: &SplitDwarfLoad<DebugBytes>) -> Option<Dwarf> {
        let packaged = self
            .package()
            .and_then(|package| package.find_cu(wanted.dwo_id, &wanted.parent).ok()?);
        let packaged = packaged.filter(|dwarf| is_wanted(dwarf, wanted));
        packaged.or_else(|| {
            let name = PathBuf::from(&*wanted.path?.to_string_lossy());
            let built_in = wanted.comp_dir.map(|folder| folder.to_string_lossy().into_owned());
            let recorded = Path::new(&built_in.unwrap_or_default()).join(&name);
            let mut paths = self.nearby(&name);
            paths.extend(self.nearby(Path::new(name.file_name()?)));
            paths.extend(self.search.mapped_sources(&recorded));
            paths.extend([self.search.on_target(&recorded), recorded.clone()]);
            let found = paths.iter().find_map(|path| object(path, wanted));
            if found.is_none() {
                self.missing.get_or_init(|| recorded);
            }
            found
        })
    }

    fn package(&self) -> Option<&DwarfPackage<DebugBytes>> {
        let open = || {
            let name = Path::new(self.program.file_name()?).with_added_extension("dwp");
            let elf = self.nearby(&name).iter().find_map(|path| Elf::open(path).ok())?;
            let section =
                |id: gimli::SectionId| Ok::<_, gimli::Error>(sections::reader(&elf, id.dwo_name()));
            DwarfPackage::load(section, sections::reader(&elf, None)).ok()
        };
        self.package.get_or_init(open).as_ref()
    }

    fn nearby(&self, name: &Path) -> Vec<PathBuf> {
        let folders = self
            .program
            .parent()
            .into_iter()
            .chain(self.search.debug_dirs.iter().map(PathBuf::as_path));
        folders.map(|folder| folder.join(name)).collect()
    }
}

/// The `.dwo` file at `path`, if it is from the same compilation.
fn object(path: &Path, wanted: &SplitDwarfLoad<DebugBytes>) -> Option<Dwarf> {
    let elf = Elf::open(path).ok()?;
    let mut dwarf = sections::load(|id| sections::reader(&elf, id.dwo_name()));
    dwarf.make_dwo(&wanted.parent);
    is_wanted(&dwarf, wanted).then_some(dwarf)
}

fn is_wanted(dwarf: &Dwarf, wanted: &SplitDwarfLoad<DebugBytes>) -> bool {
    let unit = dwarf.units().next().ok().flatten().and_then(|header| dwarf.unit(header).ok());
    unit.is_some_and(|unit| unit.dwo_id == Some(wanted.dwo_id) && scopes::is_shallow(&unit))
}
