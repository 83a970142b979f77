//! The variable that each kind of crash names, and the values of all others against gdb's.

use serde_json::Value;

use crate::crash::Crash;
use crate::run::{project, root_cause};

/// The program's argument, and what the title and the explanation then say.
type Cases = &'static [(&'static str, &'static [&'static str])];

const C: Cases = &[
    ("member", &["molecule->bonds is null in strain"]),
    ("global", &["forces is null in push"]),
    ("argument", &["other is null in count_of", "came from molecule->partner in both_sizes"]),
    ("matrix", &["lattice[500000000][2] is outside the 6 × 40 elements of lattice"]),
    ("jump", &["molecule->label is null in width_by_jump"]),
    ("libc", &["molecule->label is null in width", "passed to strlen"]),
    ("callback", &["molecule->potential is a null function pointer in energy"]),
    ("result", &["find() is null in count_found"]),
    ("inner", &["molecule->bins[500000000] is outside the 12 elements"]),
    ("local", &["counts[500000000] is outside the 32 elements", "slot = 500000000"]),
    ("overflow", &["field[-1794967296]", "32-bit", "2500000000"]),
    ("divide", &["molecule->per_cell is zero in cell_of", "atom = 7"]),
    ("loop", &["].second is zero in slots"]),
    ("fixed", &["work (24.0 MiB) does not fit the stack"]),
    ("varying", &["work (32.0 MiB) does not fit the stack"]),
    ("sometext", &["molecule->partner is not a valid pointer", "Its bytes are text."]),
    ("double", &["floating-point number 2.5"]),
];
/// Enough of [`C`] to read each kind of entry.
const C_BRIEFLY: Cases = C.split_at(5).0;

const CXX: Cases = &[
    ("unique", &["this->owned is null in Zone::mass"]),
    ("shared", &["zone.shared is null"]),
    ("this", &["zone.plain is null in look_up", "`this`"]),
    ("vector", &["zone.cells[500000000] is outside the 24 elements of zone.cells"]),
    ("element", &["zone.layers[2] is null"]),
    ("reference", &["material is null", "came from zone.plain"]),
    ("empty", &["The vector zone.unsized is empty"]),
];

const FORTRAN: Cases = &[
    ("module", &["wind is not allocated"]),
    ("matrix", &["heat(3,500000000) is outside heat(0:9,1:20)"]),
    ("component", &["sea%salt is not allocated"]),
    ("pointer", &["sea%tide is not associated"]),
    ("link", &["sea%next is not associated"]),
    ("explicit", &["level(500000000) is outside level(1:50)"]),
    ("optional", &["weight has no storage"]),
    ("divide", &["drag is zero", "head = 4"]),
    ("root", &["head = -4"]),
    ("automatic", &["work (32.0 MiB) does not fit the stack"]),
];

fn assert_named(build: &str, cases: Cases) {
    let (crash, mut compared) = (Crash::built(build), 0);
    for (argument, phrases) in cases {
        let printed = crash.run_to_fault(
            argument,
            &["-x", project("tests/differential/values.gdb").to_str().unwrap()],
        );
        let report = crash.report(&["--locals"]);
        let root = root_cause(&report);
        let said = format!("{} {}", root["title"], root["explanation"]);
        assert!(phrases.iter().all(|it| said.contains(it)), "`{build}`, {argument}: {said}");
        compared += compare(&printed, &report, &format!("`{build}`, {argument}"));
    }
    println!("{compared} values are gdb's for `{build}`");
    assert!(compared >= cases.len(), "only {compared} values were compared for `{build}`");
}

/// No value that both know may differ. Returns how many those are.
fn compare(printed: &str, report: &Value, case: &str) -> usize {
    let mut ours = crate::frames(report).iter();
    let (mut frame, mut compared) = (None, 0);
    let last_word =
        |name: &str| name.split(['(', '<']).next().unwrap().rsplit(':').next().unwrap().to_owned();
    for line in printed.lines() {
        match line.split('\t').collect::<Vec<_>>()[..] {
            ["@frame", name, is_tail_call] => {
                let is_it = |it: &&Value| {
                    it["function"].as_str().is_some_and(|it| last_word(it) == last_word(name))
                };
                frame = ours.clone().find(is_it).and_then(|_| ours.find(is_it));
                let is_rebuilt = frame.is_some_and(|it| it["tail_call"] == true);
                assert!(is_rebuilt || is_tail_call == "False", "{case}: no tail call in {name}");
            }
            ["@value", name, theirs]
                if let Some(frame) = frame
                    && !theirs.is_empty() =>
            {
                let mut all = ["locals", "arguments"]
                    .into_iter()
                    .filter_map(|it| frame[it].as_array())
                    .flatten();
                let value = all.find(|it| it["name"] == name).and_then(|it| it["value"].as_str());
                let Some(value) = value.and_then(|it| it.split(' ').next()) else { continue };
                let is_near = |(a, b): (f64, f64)| (a - b).abs() <= 1e-6 * a.abs();
                let floats = value
                    .parse()
                    .ok()
                    .zip(theirs.parse().ok())
                    .filter(|_| theirs.parse::<i128>().is_err());
                assert!(
                    value == theirs || floats.is_some_and(is_near),
                    "{case}: {name} is {value}, and {theirs} in gdb"
                );
                compared += 1;
            }
            _ => {}
        }
    }
    compared
}

#[test]
#[ignore = "needs gdb and gcc"]
fn c_crashes_name_their_variable() {
    assert_named("gcc -g -O2 -o prog faults.c", C);
    assert_named("gcc -g -O0 -o prog faults.c", C);
}

#[test]
#[ignore = "needs gdb and g++"]
fn cpp_crashes_name_their_variable() {
    for level in [0, 2] {
        assert_named(&format!("g++ -g -O{level} -o prog faults.cpp"), CXX);
    }
}

#[test]
#[ignore = "needs gdb and gfortran"]
fn fortran_crashes_name_their_variable() {
    let options = "-g -fno-inline -fstack-arrays -ffpe-trap=zero,invalid";
    for level in [0, 2] {
        assert_named(&format!("gfortran {options} -O{level} -o prog faults.f90"), FORTRAN);
    }
}

#[test]
#[ignore = "needs gdb, gcc, clang and dwz"]
fn variables_are_named_from_every_form_of_debug_information() {
    for build in [
        "clang-14 -g -O0 -o prog faults.c",
        "clang-14 -g -O2 -o prog faults.c",
        "gcc -g -O2 -flto -o prog faults.c",
        "gcc -g -O2 -gdwarf-4 -gsplit-dwarf -o prog faults.c",
        "gcc -g -O2 -o prog faults.c && cp prog twin && dwz -m common.debug prog twin",
    ] {
        assert_named(build, C_BRIEFLY);
    }
}

#[test]
#[ignore = "needs gdb and gcc"]
fn a_tail_call_is_rebuilt() {
    let report = Crash::new("gcc -g -O2 -o prog faults.c", "relay").report(&[]);
    let frames = crate::frames(&report).iter().take(3);
    let frames: Vec<_> =
        frames.map(|it| (it["function"].as_str().unwrap(), it["tail_call"] == true)).collect();
    assert_eq!(frames, [("partner_size", false), ("relay", true), ("main", false)]);
}

#[test]
#[ignore = "needs gdb and gcc"]
fn a_newer_program_without_a_build_id_lowers_the_confidence() {
    let crash = Crash::new("gcc -g -Wl,--build-id=none -o prog faults.c", "member");
    assert_eq!(root_cause(&crash.report(&[]))["confidence"], "certain");
    crash.shell("touch -d '+1 minute' prog");
    let report = crash.report(&[]);
    assert_eq!(root_cause(&report)["confidence"], "possible");
    assert_eq!(report["warnings"][0]["code"], "binary-unverified");
}
