//! Has other people's programs read what hpcdiag writes.

#[path = "../binary/mod.rs"]
mod binary;
#[path = "../cli/night.rs"]
mod night;

use std::path::Path;
use std::process::Command;

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

fn succeed(folder: &Path, command: &mut Command) {
    let output = command.current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Writes each format for `failed` made-up jobs, two healthy ones, a hang and a job full of markup,
/// and runs `script` on them.
fn check_with(script: &str, failed: usize) {
    let folder = night::night(failed);
    night::write_job_with_markup(folder.path());
    let outputs = ["junit=t.xml", "sarif=t.sarif", "markdown=t.md", "html=t.html"];
    let mut triage = Command::new(binary::path());
    triage.args(["triage", "--fail-on=never", "runs", &format!("{PROJECT}/samples/mpi-hang")]);
    succeed(folder.path(), triage.args(outputs.map(|output| format!("--output={output}"))));
    run_script(script, folder.path());
}

fn run_script(script: &str, folder: &Path) {
    // Debian's modules are seen only by Debian's interpreter.
    let mut python = Command::new("/usr/bin/python3");
    python.env("HPCDIAG", binary::path()).arg("-B");
    succeed(folder, python.arg(format!("{PROJECT}/tests/outside_tools/{script}")));
}

#[test]
#[ignore = "needs python3-junitparser, python3-sarif-python-om and cmark-gfm"]
fn other_parsers_read_junit_sarif_and_markdown() {
    check_with("read_back.py", 30);
}

#[test]
#[ignore = "needs python3-jsonschema"]
fn real_output_fits_the_schema_and_a_damaged_report_does_not() {
    run_script("fit_schema.py", &Path::new(PROJECT).join("samples"));
}

#[test]
#[ignore = "needs chromium-driver and python3-selenium"]
fn the_page_of_ten_thousand_jobs_works_in_chromium() {
    check_with("use_page.py", 9996);
}

#[test]
#[ignore = "needs chromium-driver and python3-selenium"]
fn the_page_serves_a_support_desk() {
    run_script("support_desk.py", tempfile::tempdir().unwrap().path());
}

#[test]
#[ignore = "needs root and Slurm"]
fn sharded_under_slurm_equals_unsharded() {
    let folder = night::night(30);
    let script =
        "srun -N2 -n4 hpcdiag triage runs --shard auto --fail-on never -o 'shard-{shard}.json' &&
        hpcdiag triage shard-*.json --fail-on never -o merged.json &&
        hpcdiag triage runs --fail-on never -o whole.json";
    let mut cluster = Command::new(format!("{PROJECT}/tests/cluster/with-slurm.sh"));
    succeed(folder.path(), cluster.env("HPCDIAG", binary::path()).args(["bash", "-c", script]));
    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let jobs = |name: &str| read(name).matches(r#""inputs""#).count();
    assert_eq!(read("merged.json"), read("whole.json"));
    assert!((0..4).all(|shard| (1..32).contains(&jobs(&format!("shard-{shard}.json")))));
}
