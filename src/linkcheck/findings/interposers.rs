//! Preloaded wrappers of allocator and I/O calls that look up the real function when they are called.

use super::citing::cite;
use crate::evidence::Fact;
use crate::linkcheck::elf::{Code, Object};
use crate::linkcheck::load::{Image, Role};

const LOOK_UPS: [&str; 2] = ["dlsym", "dlvsym"];

const ALLOCATOR: &[&str] = &[
    "malloc",
    "calloc",
    "realloc",
    "free",
    "memalign",
    "posix_memalign",
    "aligned_alloc",
    "valloc",
    "mmap",
    "mmap64",
    "munmap",
    "brk",
    "sbrk",
];

const INPUT_OUTPUT: &[&str] = &[
    "open",
    "open64",
    "openat",
    "openat64",
    "creat",
    "creat64",
    "close",
    "read",
    "write",
    "pread",
    "pread64",
    "pwrite",
    "pwrite64",
    "readv",
    "writev",
    "lseek",
    "lseek64",
    "fsync",
    "access",
    "stat",
    "stat64",
    "lstat",
    "lstat64",
    "fstat",
    "fstat64",
    "fstatat",
    "statx",
    "__xstat",
    "__xstat64",
    "__lxstat",
    "__lxstat64",
    "__fxstat",
    "__fxstat64",
    "fopen",
    "fopen64",
    "fclose",
    "fread",
    "fwrite",
];

/// How many of the wrapped functions are named.
const MOST_NAMED: usize = 5;

pub fn lazy(image: &Image) -> impl Iterator<Item = Fact> {
    let preloads = image.objects.iter().filter(|loaded| loaded.role == Role::Preload);
    let looking_up =
        preloads.filter(|loaded| LOOK_UPS.iter().any(|name| loaded.object.symbols.imports(name)));
    looking_up.flat_map(|loaded| {
        let code = Code::read(&loaded.object);
        let groups = [("allocator", ALLOCATOR), ("I/O", INPUT_OUTPUT)];
        groups
            .into_iter()
            .filter_map(move |(calls, names)| wrappers(&loaded.object, code.as_ref(), calls, names))
    })
}

/// Where the code cannot be followed, importing `dlsym` has to stand for calling it.
fn wrappers(object: &Object, code: Option<&Code>, calls: &str, names: &[&str]) -> Option<Fact> {
    let symbols = &object.symbols;
    let is_lazy = |name: &&str| {
        let wrapper = symbols
            .all
            .iter()
            .find(|symbol| symbol.is_exported() && symbols.name(symbol) == name.as_bytes());
        wrapper.is_some_and(|wrapper| {
            code.is_none_or(|code| code.reaches(wrapper.entry.st_value, &LOOK_UPS))
        })
    };
    let lazy: Vec<_> = names.iter().copied().filter(is_lazy).take(MOST_NAMED).collect();
    let functions = (!lazy.is_empty()).then(|| lazy.join(", "))?;
    let how = if code.is_some() { "which can call dlsym" } else { "and imports dlsym" };
    Some(
        Fact::new("lazy-interposer")
            .with("library", object.name())
            .with("calls", calls)
            .with("functions", &functions)
            .citing(cite(object, format!("defines {functions}, {how}"))),
    )
}
