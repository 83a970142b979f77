//! Has the real debuggers, checkers and runtimes print a failure, and diagnoses what they print.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const FAULTS: &str = r"
#include <stdlib.h>
int third(int *row) { return row[2]; }
void fill(char *row) { row[8] = 1; }
int main(int count, char **words) {
    if (words[1][0] == 'n') return third(0);
    fill(malloc(8));
}";

/// Runs `script` beside one source file, and gives the root cause of all that it printed.
fn diagnose(file: &str, source: &str, script: &str) -> (String, String) {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join(file), source).unwrap();
    let log = run(folder.path(), "sh", &["-c", &format!("exec 2>&1; ulimit -c 0; {script}")]);
    std::fs::write(folder.path().join("job.log"), &log).unwrap();
    let report =
        run(folder.path(), env!("CARGO_BIN_EXE_hpcdiag"), &["job.log", "--format", "json"]);
    let report: Value = serde_json::from_str(&report).unwrap();
    let root = &report["diagnoses"][0];
    let text = |value: &Value| value.as_str().unwrap_or_else(|| panic!("{root}\n{log}")).into();
    (text(&root["cause"]), text(&root["blame"]["function"]))
}

fn run(folder: &Path, program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).current_dir(folder).output().unwrap();
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn verdict(cause: &str, blame: &str) -> (String, String) {
    (cause.into(), blame.into())
}

#[test]
#[ignore = "needs gdb"]
fn gdb_shows_a_null_dereference() {
    let script = "cc -g a.c && gdb -q -batch -ex run -ex 'thread apply all bt full' -ex 'p $_siginfo' --args ./a.out n";
    assert_eq!(diagnose("a.c", FAULTS, script), verdict("null-dereference", "third"));
}

#[test]
#[ignore = "needs lldb"]
fn lldb_shows_a_null_dereference() {
    let script = "cc -g a.c && lldb --batch -o 'settings set target.disable-aslr false' -o run -k bt -k quit -- ./a.out n";
    assert_eq!(diagnose("a.c", FAULTS, script), verdict("null-dereference", "third"));
}

#[test]
#[ignore = "needs gdb and elfutils"]
fn eu_stack_shows_an_abort_in_a_core() {
    let source = "#include <stdlib.h>\nvoid check(void) { abort(); }\nint main(void) { check(); }";
    let script = "cc -g a.c && gdb -q -batch -ex run -ex 'gcore core' ./a.out >/dev/null 2>&1; eu-stack -s -m --core core -e a.out";
    assert_eq!(diagnose("a.c", source, script), verdict("assertion-failure", "check"));
}

#[test]
#[ignore = "needs gcc's AddressSanitizer"]
fn address_sanitizer_shows_an_overrun() {
    let script = "gcc -g -fsanitize=address a.c && ./a.out w";
    assert_eq!(diagnose("a.c", FAULTS, script), verdict("buffer-overflow", "fill"));
}

#[test]
#[ignore = "needs valgrind"]
fn valgrind_shows_an_overrun() {
    let script = "cc -g a.c && valgrind ./a.out w";
    assert_eq!(diagnose("a.c", FAULTS, script), verdict("buffer-overflow", "fill"));
}

#[test]
#[ignore = "needs gfortran"]
fn gfortran_shows_a_trapped_division() {
    let source = "subroutine mean(x)\n x = 1.0 / x\nend\nprogram p\n x = 0\n call mean(x)\n print *, x\nend\n";
    let script = "gfortran -g -ffpe-trap=zero a.f90 && ./a.out";
    assert_eq!(diagnose("a.f90", source, script), verdict("arithmetic-fault", "mean"));
}

#[test]
#[ignore = "needs python3"]
fn faulthandler_shows_a_fault_under_python() {
    let source = "import ctypes\ndef peek():\n    ctypes.string_at(1)\npeek()\n";
    let script = "python3 -X faulthandler a.py";
    assert_eq!(diagnose("a.py", source, script), verdict("invalid-access", "peek"));
}

#[test]
#[ignore = "needs a JDK"]
fn hotspot_shows_a_null_address_given_to_unsafe() {
    let source = r#"
public class Peek {
    public static void main(String[] words) throws Exception {
        var field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        ((sun.misc.Unsafe) field.get(null)).putInt(0, 1);
    }
}"#;
    let script = "javac Peek.java && java Peek >/dev/null 2>&1; cat hs_err_pid*.log";
    assert_eq!(diagnose("Peek.java", source, script), verdict("null-dereference", "Peek.main"));
}
