//! Tells the CPU and the operating system from a target triple, a version string or a path.

use crate::evidence::{Numbering, Process};

/// Each name, with the texts that show it. The first that fits is taken.
type Signs = [(&'static str, &'static [&'static str])];

const CPUS: &Signs = &[
    ("x86_64", &["x86_64", "x86-64", "amd64"]),
    ("ppc64le", &["ppc64le", "powerpc64le"]),
    ("ppc64", &["ppc64", "powerpc64"]),
    ("sparc64", &["sparc"]),
    ("aarch64", &["aarch64", "arm64"]),
    ("arm", &["arm-linux", "linux-arm"]),
    ("mips", &["mips"]),
    ("alpha", &["alpha-linux"]),
    ("s390x", &["s390"]),
    ("riscv64", &["riscv64"]),
    ("x86", &["i386", "i686", "-x86"]),
];

const SYSTEMS: &Signs = &[
    ("solaris", &["solaris", "sunos", "/sparcv9/", "libc.so.1"]),
    ("freebsd", &["freebsd"]),
    ("macos", &["darwin", "macos", ".dylib", "bsd-a"]),
    ("windows", &["windows", "mingw"]),
    ("linux", &["linux", "libc.so.6"]),
];

/// Fills in what is not yet known.
pub fn learn(process: &mut Process, text: &str) {
    let text = text.to_ascii_lowercase();
    let find = |table: &Signs| {
        Some(table.iter().find(|(_, signs)| signs.iter().any(|it| text.contains(it)))?.0.into())
    };
    process.arch = process.arch.take().or_else(|| find(CPUS));
    process.os = process.os.take().or_else(|| find(SYSTEMS));
}

/// Only the system's own libraries count: a user's folder may be called anything.
pub fn learn_from_modules(process: &mut Process) {
    let frames = process.threads.iter().flat_map(|thread| &thread.frames);
    let mut paths: Vec<_> = frames.filter_map(|frame| frame.module.clone()).collect();
    paths.retain(|path| path.trim_start_matches("/usr").starts_with("/lib") || !path.contains('/'));
    paths.sort_unstable();
    paths.dedup();
    // A bare name is the program's, unless it is a library's.
    paths.retain(|path| path.contains(".so") || path.contains(".dylib"));
    // glibc's sources for one CPU lie in a folder of its name.
    let frames = process.threads.iter().flat_map(|thread| &thread.frames);
    paths
        .extend(frames.filter_map(|it| it.file.clone()).filter(|it| it.starts_with("../sysdeps/")));
    learn(process, &paths.join(" "));
}

/// The reports of one log come from one kind of machine, unless they say otherwise.
pub fn share(processes: &mut [Process]) {
    let fields: [fn(&mut Process) -> &mut Option<String>; 2] =
        [|process| &mut process.arch, |process| &mut process.os];
    for field in fields {
        let mut known = processes.iter_mut().filter_map(|process| field(process).as_ref());
        let Some(first) = known.next().cloned() else { continue };
        if known.all(|other| *other == first) {
            processes.iter_mut().for_each(|process| *field(process) = Some(first.clone()));
        }
    }
}

pub fn numbering(process: &Process) -> Numbering {
    Numbering::of(process.os.as_deref(), process.arch.as_deref())
}
