//! Archives, sound and not.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};
use tar::{EntryType, Header};

use super::each;
use crate::night::log;
use crate::run::{folder_with, hpcdiag};

/// The name is written as it is, which `tar::Builder` would refuse.
fn entry(name: &str, kind: EntryType, size: usize, content: &[u8]) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_link_name("..").unwrap();
    header.set_size(size as u64);
    header.set_cksum();
    let mut bytes = [header.as_bytes(), content].concat();
    bytes.resize(bytes.len().next_multiple_of(512), 0);
    bytes
}

fn file(name: &str) -> Vec<u8> {
    entry(name, EntryType::Regular, log(0).len(), log(0).as_bytes())
}

/// Also checks that nothing is left in or beside the temporary folder.
fn triage(entries: &[Vec<u8>]) -> Value {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(&entries.concat()).unwrap();
    let folder = folder_with(&[("night", packed.finish().unwrap())]);
    let mut command = hpcdiag(folder.path(), &["triage", "night", "--format", "json"]);
    let output = command.env("TMPDIR", folder.path()).output().unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn no_name_or_link_leads_out_of_the_temporary_folder() {
    let link = entry("up", EntryType::Symlink, 0, b"");
    let result = triage(&[file("./a/x.e1"), file("../out.log"), link, file("up/in.log")]);
    assert_eq!(each(&result["jobs"], "name"), json!(["night/a/x.e1", "night/up/in.log"]));
    assert_eq!(each(&result["warnings"], "code"), json!(["archive-entry-skipped"]));
}

#[test]
fn past_a_limit_or_a_cut_the_earlier_jobs_are_still_reported() {
    let long_name = entry("x", EntryType::GNULongName, 2 << 20, &vec![b'a'; 2 << 20]);
    for (tail, reason) in [
        (entry("huge", EntryType::Regular, 3 << 30, b""), "over 2048 MiB"),
        (entry("folder", EntryType::Directory, 0, b"").repeat(100_000), "over 100000 entries"),
        (long_name, "header is too long"),
        (entry("cut", EntryType::Regular, 9000, b""), "ends inside cut"),
    ] {
        let result = triage(&[file("x.e1"), tail]);
        assert_eq!(each(&result["jobs"], "name"), json!(["night/x.e1"]));
        assert!(result["warnings"][0]["message"].as_str().unwrap().contains(reason), "{result}");
    }
}

#[test]
fn a_signal_leaves_no_temporary_folder_behind() {
    let many: Vec<_> = (0..20_000).flat_map(|n| file(&format!("{n}.out"))).collect();
    let folder = folder_with(&[("night.tar", many)]);
    let scratch = tempfile::tempdir().unwrap();
    let left = || scratch.path().read_dir().unwrap().count();
    let mut command = hpcdiag(folder.path(), &["triage", "night.tar"]);
    let mut child = command.env("TMPDIR", scratch.path()).stdout(Stdio::null()).spawn().unwrap();
    while left() == 0 && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    kill(nix::unistd::Pid::from_raw(child.id() as i32), Signal::SIGTERM).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(Signal::SIGTERM as i32));
    assert_eq!(left(), 0);
}

#[test]
fn a_zip_archive_is_read_like_a_tar_archive() {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for name in ["a/x.e1", "a/x.o1", "../out.log", "a/.hidden"] {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(log(0).as_bytes()).unwrap();
    }
    let whole = zip.finish().unwrap().into_inner();
    let folder = folder_with(&[("night.zip", &whole[..]), ("cut.zip", &whole[..200])]);
    let result = super::triage(folder.path(), &["."]);
    assert_eq!(each(&result["jobs"], "inputs"), json!([["night.zip/a/x.e1", "night.zip/a/x.o1"]]));
    assert_eq!(each(&result["unread"], "name"), json!(["cut.zip", "night.zip"]));
    assert_eq!(result["skipped"], json!({"hidden": 1}));
}

#[test]
fn the_job_inside_which_an_archive_ends_is_not_healthy() {
    let result = triage(&[entry("y.out", EntryType::Regular, 9000, b"step 1\n")]);
    assert_eq!(each(&result["unread"], "name"), json!(["night", "night/y.out"]));
}
