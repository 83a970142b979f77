//! Makes up a night of jobs, whose hosts, pids, ranks, addresses, paths and lines all vary.

use std::path::Path;

use tempfile::TempDir;

/// Text that would act in one format or another.
pub const MARKUP: &str =
    "<img src=x onerror=alert(1)></script>]]> ::error::x | ``` [a](http://b) \u{202e}";

pub fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

/// gdb's backtrace of a segmentation fault, innermost function first.
pub fn backtrace(functions: &[&str], n: usize) -> String {
    let frame = |(at, name): (usize, &&str)| {
        let (pc, line) = (0x5555_0000_1000 + n * 0x1234 + at * 0x40, 10 + n + at);
        format!("#{at}  {pc:#018x} in {name} () at /home/ann{n}/src/solver.c:{line}\n")
    };
    let frames: String = functions.iter().enumerate().map(frame).collect();
    format!("Program received signal SIGSEGV, Segmentation fault.\n{frames}")
}

/// A program's complaint, and then srun's notice.
pub fn exit(complaint: &str, host: &str, n: usize) -> String {
    format!("step {n}\n{complaint}\nsrun: error: {host}: task {n}: Exited with exit code 1\n")
}

/// Job `n` has one of three bugs.
pub fn log(n: usize) -> String {
    match n % 3 {
        0 => backtrace(&["unpack_plane", "exchange_halo", "main"], n),
        1 => backtrace(&["collide", "stream", "main"], n),
        _ => {
            let complaint =
                format!("FATAL: density -{n}.5e-3 in cell {} of /scratch/run{n}/grid.nc", n * 97);
            exit(&complaint, &format!("cn{:03}", n % 499), n)
        }
    }
}

/// `runs/` with `failed` failed jobs and two healthy ones.
pub fn night(failed: usize) -> TempDir {
    let folder = TempDir::new().unwrap();
    for n in 0..failed + 2 {
        let text = if n < failed { log(n) } else { "step 1\ndone\n".into() };
        write(folder.path(), &format!("runs/slurm-{}.out", 1000 + n), text);
    }
    folder
}

/// A job whose name, message and title hold [`MARKUP`].
pub fn write_job_with_markup(folder: &Path) {
    let text = format!(
        "./a: error while loading shared libraries: lib<b>|`x.so: cannot open shared object file: {MARKUP}\x1b]0;t\x07\n"
    );
    write(folder, "runs/<i>a|`b\n::error::c.out", text);
}
