//! Crashes freshly built programs, and holds our frames to gdb's and our facts to the sources.
//!
//! Needs gdb with Python, gcc, g++, gfortran, clang, Open MPI, MPICH, binutils for this host and for sparc64, dwz and xz.

#[allow(dead_code, reason = "shared with the other tests of the binary")]
#[path = "../cli/core_builder.rs"]
mod core_builder;
mod crash;
mod peers;
#[allow(dead_code, reason = "shared with the other tests of the binary")]
#[path = "../cli/run.rs"]
mod run;
mod variables;

use crash::Crash;
use serde_json::{Value, json};

const C: &str = "gcc -g -pthread -o prog stencil.c";

fn assert_matches_gdb(build: &str, argument: &str) {
    let crash = Crash::new(build, argument);
    crash.assert_same_frames(&crash.gdb_stacks(), &crash.report(&[]));
}

fn assert_every_build_matches_gdb(compile: &str) {
    for level in 0..=3 {
        for linking in ["-fPIE -pie", "-static"] {
            assert_matches_gdb(&format!("{compile} -O{level} {linking}"), "null");
        }
    }
}

fn frames(report: &Value) -> &[Value] {
    report["processes"][0]["threads"][0]["frames"].as_array().unwrap()
}

fn fact(report: &Value, name: &str) -> Value {
    let facts = report["processes"][0]["facts"].as_array().unwrap();
    facts.iter().find(|fact| fact["name"] == name).unwrap()["values"].clone()
}

#[test]
#[ignore = "needs gdb and gcc"]
fn c_frames_are_gdbs() {
    assert_every_build_matches_gdb(C);
}

#[test]
#[ignore = "needs gdb and g++"]
fn cpp_frames_are_gdbs() {
    assert_every_build_matches_gdb("g++ -g -pthread -o prog particles.cpp");
}

#[test]
#[ignore = "needs gdb and gfortran"]
fn fortran_frames_are_gdbs() {
    assert_every_build_matches_gdb("gfortran -g -o prog sweep.f90");
}

#[test]
#[ignore = "needs gdb and gcc"]
fn handlers_the_vdso_and_null_calls_unwind_as_in_gdb() {
    for argument in ["handled", "vdso", "callback", "assert"] {
        assert_matches_gdb(&format!("{C} -O2"), argument);
    }
}

#[test]
#[ignore = "needs gdb, gcc and binutils"]
fn every_form_of_debug_information_gives_gdbs_frames() {
    for options in [
        "-gdwarf-2",
        "-gdwarf-3",
        "-gdwarf-4",
        "-gdwarf-5 -gdwarf64",
        "-gz",
        "-flto",
        "-gsplit-dwarf",
        "-gsplit-dwarf -gdwarf-4",
        "-ffunction-sections -Wl,--gc-sections,--build-id=none,-z,noseparate-code",
        "-fno-asynchronous-unwind-tables",
        "-O0 -fno-asynchronous-unwind-tables && objcopy -R .debug_frame prog",
    ] {
        assert_matches_gdb(&format!("{C} -O2 {options}"), "null");
    }
}

#[test]
#[ignore = "needs gdb, gcc, binutils, dwz and xz"]
fn debug_information_is_found_wherever_it_was_moved() {
    let crash = Crash::new(&format!("{C} -O2 && cp prog whole"), "null");
    let expected = crash.gdb_stacks();
    let id =
        crash.report(&[])["processes"][0]["modules"][0]["build_id"].as_str().unwrap().to_owned();
    let tree = format!("debug/.build-id/{}", &id[..2]);
    let split = |to: &str| format!("objcopy --only-keep-debug prog {to} && strip prog");
    for (script, options) in [
        ("objcopy --compress-debug-sections=zstd prog".to_owned(), &[][..]),
        ("objcopy --compress-debug-sections=zlib-gnu prog".into(), &[]),
        ("objcopy -R .debug_aranges prog".into(), &[]),
        ("cp prog twin && dwz -m common.debug prog twin".into(), &[]),
        ("cp prog twin && dwz -5 -m common.debug prog twin".into(), &[]),
        (format!("{} && objcopy --add-gnu-debuglink=lines prog", split("lines")), &[]),
        (
            format!("mkdir -p {tree} && {}", split(&format!("{tree}/{}.debug", &id[2..]))),
            &["--debug-dir", "debug"],
        ),
        ("mkdir moved && mv prog moved".into(), &["--lib-path", "moved"]),
        ("xz core && mv core.xz core".into(), &[]),
    ] {
        crash.shell(&format!("cp whole prog && {script}"));
        crash.assert_same_frames(&expected, &crash.report(options));
    }

    crash.shell(&format!("mkdir -p cache/{id} && {}", split(&format!("cache/{id}/debuginfo"))));
    let mut command = run::hpcdiag(crash.folder.path(), &["core", "--format", "json"]);
    let cached = command.env("DEBUGINFOD_CACHE_PATH", "cache").output().unwrap();
    crash.assert_same_frames(&expected, &serde_json::from_slice(&cached.stdout).unwrap());

    let names = |report: Value| frames(&report).iter().any(|frame| frame["function"] == "relax");
    assert!(!names(crash.report(&[])));
    crash.shell("objcopy --only-keep-debug whole mini && strip -g mini && xz mini");
    crash.shell("objcopy --add-section .gnu_debugdata=mini.xz prog");
    assert!(names(crash.report(&[])));
}

#[test]
#[ignore = "needs gdb, gcc and binutils"]
fn split_debug_information_is_found_in_a_package() {
    let crash = Crash::new(&format!("{C} -O2 -gsplit-dwarf -gdwarf-4"), "null");
    let expected = crash.gdb_stacks();
    crash.shell("dwp -e prog && rm *.dwo");
    crash.assert_same_frames(&expected, &crash.report(&[]));
}

#[test]
#[ignore = "needs gdb, gcc and g++"]
fn facts_come_from_the_cores_own_memory() {
    let assertion = Crash::new(C, "assert").report(&[]);
    assert!(
        fact(&assertion, "abort-message")["text"]
            .as_str()
            .unwrap()
            .contains("Assertion `cells > 0' failed")
    );
    let stripped = Crash::new(&format!("{C} -static -s"), "assert").report(&[]);
    assert_eq!(fact(&stripped, "abort-message"), fact(&assertion, "abort-message"));

    let thrown = Crash::new("g++ -O2 -pthread -o prog particles.cpp", "throw").report(&[]);
    let expected = json!({"language": "C++", "type": "md::Escaped", "message": "left the box"});
    assert_eq!(fact(&thrown, "exception"), expected);

    let handled = Crash::new(C, "handled").report(&[]);
    assert_eq!(fact(&handled, "fault-address"), json!({"kind": "null", "address": "0x18"}));
    let threads = handled["processes"][0]["threads"].as_array().unwrap();
    let waiting: Vec<_> =
        threads.iter().map(|thread| &thread["waits_for"]).filter(|lock| lock.is_object()).collect();
    assert_eq!(waiting.len(), 2);
    assert_eq!((&waiting[0]["name"], &waiting[0]["owner"]), (&json!("gate"), &threads[0]["id"]));
}

#[test]
#[ignore = "needs gdb and gcc"]
fn arguments_have_the_values_in_the_source() {
    let report = Crash::new(&format!("{C} -O0"), "null").report(&["--args"]);
    let relax = frames(&report).iter().find(|frame| frame["function"] == "relax").unwrap();
    assert_eq!(relax["arguments"][0], json!({"name": "row", "value": "0x0"}));
    assert_eq!(relax["arguments"][1], json!({"name": "shift", "value": "-2"}));
    assert!(relax["arguments"][2]["value"].as_str().unwrap().ends_with(" \"null\""));
}

#[test]
#[ignore = "needs gdb and gcc"]
fn a_printed_stack_of_offsets_gets_the_lines_of_the_core() {
    let crash = Crash::new(&format!("{C} -O2"), "null");
    let from_core = crash.report(&[]);
    let own: Vec<_> = frames(&from_core)
        .iter()
        .filter(|frame| frame["file"].as_str().is_some_and(|file| file.ends_with("stencil.c")))
        .collect();
    let mut log = String::from(
        "[cn1:7] *** Process received signal ***\n[cn1:7] Signal: Segmentation fault (11)\n",
    );
    for (index, frame) in own.iter().filter(|frame| frame["inlined"] == false).enumerate() {
        let text = |field: &str| frame[field].as_str().unwrap();
        log += &format!("[cn1:7] [ {index}] ./prog(+{})[{}]\n", text("offset"), text("pc"));
    }
    std::fs::write(crash.folder.path().join("job.log"), log).unwrap();
    let from_log = run::report(crash.folder.path(), &["job.log", "--exe", "prog"]);
    let place = |frame: &Value| (frame["function"].clone(), frame["line"].clone());
    assert_eq!(
        frames(&from_log).iter().map(place).collect::<Vec<_>>(),
        own.into_iter().map(place).collect::<Vec<_>>()
    );
}

#[test]
#[ignore = "needs binutils for sparc64"]
fn binutils_reads_the_built_solaris_core_as_we_do() {
    let folder = run::folder_with(&[("core", core_builder::solaris_core(false))]);
    let mut objdump = std::process::Command::new("sparc64-linux-gnu-objdump");
    let output =
        objdump.args(["-s", "-j", ".reg/1", "core"]).current_dir(folder.path()).output().unwrap();
    let dump = String::from_utf8(output.stdout).unwrap();
    // Each line has two registers, and the pc is the 34th.
    let line =
        dump.lines().find(|line| line.starts_with(" 0100 ")).unwrap_or_else(|| panic!("{dump}"));
    let pc: String = line.split_whitespace().skip(3).take(2).collect();
    let report = run::report(folder.path(), &["core"]);
    assert_eq!(
        report["processes"][0]["threads"][0]["frames"][0]["pc"],
        format!("0x{}", pc.trim_start_matches('0'))
    );
}
