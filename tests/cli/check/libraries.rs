//! Finding libraries, versions and symbols.

use std::fs;
use std::os::unix::fs::symlink;

use super::bench::Bench;
use crate::run::{project, run};

const NOTHING: [&str; 0] = [];
const E_IDENT_CLASS: usize = 4;
const E_MACHINE: usize = 18;

/// `main.c` calls `eos.c`, which calls `table.c` if it is built with `-DTABLE`.
fn bench() -> Bench {
    Bench::with(&[
        ("main.c", "int pressure(void); int main(void) { return pressure(); }"),
        (
            "eos.c",
            "int table(void);\nint pressure(void) {\n#ifdef TABLE\ntable();\n#endif\nreturn 0; }",
        ),
        ("table.c", "int table(void) { return 0; }"),
        ("empty.c", "int unrelated(void) { return 0; }"),
        ("old.map", "EOS_1.9 { global: *; };"),
        ("new.map", "EOS_1.10 { global: *; };"),
    ])
}

/// A program that finds `lib/libeos.so` by its RUNPATH.
fn linked(library_flags: &str, program_flags: &str) -> Bench {
    let bench = bench();
    bench.library("lib/libeos.so", &format!("eos.c {library_flags}"));
    bench.cc(
        "program",
        &format!("main.c lib/libeos.so -Wl,--enable-new-dtags,-rpath,$ORIGIN/lib {program_flags}"),
    );
    bench
}

#[test]
fn healthy_program_has_no_finding() {
    let bench = linked("", "");
    assert_eq!(bench.run_program().code, Some(0));
    let checked = bench.check("program");
    assert_eq!(checked.rules(), NOTHING);
    assert_eq!(checked.found_by("lib/libeos.so"), Some("RUNPATH"));
}

#[test]
fn missing_library_is_cited_from_the_file_that_needs_it() {
    let bench = linked("", "");
    fs::rename(bench.path("lib/libeos.so"), bench.path("lib/libeos.so.3")).unwrap();
    assert!(bench.run_program().stderr.contains("libeos.so: cannot open"));
    let checked = bench.check("program");
    assert_eq!(checked.rules(), ["check-missing-library"]);
    assert_eq!(checked.cause()["cause"], "missing-library");
    assert!(checked.says("explanation").contains("libeos.so.3"));
    let citation = &checked.cause()["evidence"][0];
    assert_eq!(
        (&citation["source"], &citation["text"]),
        (&"program".into(), &"needs libeos.so".into())
    );
    assert!(citation["line"].is_null());
}

#[test]
fn each_missing_library_gets_its_own_diagnosis() {
    let bench = bench();
    bench.library("gone/libeos.so", "eos.c").library("gone/libtable.so", "table.c");
    let checked = bench.cc("program", "main.c gone/libeos.so gone/libtable.so").check("program");
    assert_eq!(checked.rules(), ["check-missing-library"; 2]);
    assert_eq!(checked.0["diagnoses"][1]["title"], "The library libtable.so is not found");
    assert_eq!(checked.0["diagnoses"][1]["role"], "cause");
}

#[test]
fn finding_trips_fail_on_and_is_otherwise_exit_0() {
    let bench = linked("", "");
    let gate = ["check", "program", "--fail-on", "any"];
    assert_eq!(run(bench.folder(), &gate).code, Some(0));
    fs::remove_file(bench.path("lib/libeos.so")).unwrap();
    assert_eq!(run(bench.folder(), &gate).code, Some(1));
    let outcome = run(bench.folder(), &["check", "program"]);
    assert_eq!(outcome.code, Some(0));
    assert!(outcome.stdout.contains("The library libeos.so is not found"), "{}", outcome.stdout);
}

#[test]
fn rpath_comes_before_ld_library_path_and_runpath_after() {
    let bench = linked("", "");
    bench.library("other/libeos.so", "eos.c");
    let other = [("LD_LIBRARY_PATH", "nowhere:other")];
    assert_eq!(
        bench.check_with(&other, "program").found_by("other/libeos.so"),
        Some("LD_LIBRARY_PATH")
    );
    assert_eq!(
        bench.check("program --lib-path other").found_by("other/libeos.so"),
        Some("--lib-path")
    );
    bench.cc("program", "main.c lib/libeos.so -Wl,--disable-new-dtags,-rpath,${ORIGIN}/lib");
    assert_eq!(bench.check_with(&other, "program").found_by("lib/libeos.so"), Some("RPATH"));
}

#[test]
fn rpath_is_inherited_and_runpath_is_not() {
    let bench = bench();
    bench
        .library("lib/libtable.so", "table.c")
        .library("lib/libeos.so", "eos.c -DTABLE lib/libtable.so");
    let link = "main.c lib/libeos.so -Wl,-rpath-link,lib,-rpath,$ORIGIN/lib";
    bench.cc("program", &format!("{link} -Wl,--disable-new-dtags"));
    assert_eq!(bench.run_program().code, Some(0));
    assert_eq!(bench.check("program").rules(), NOTHING);

    bench.cc("program", &format!("{link} -Wl,--enable-new-dtags"));
    assert!(bench.run_program().stderr.contains("libtable.so: cannot open"));
    let checked = bench.check("program");
    assert_eq!(checked.says("title"), "The library libtable.so is not found");
    assert!(checked.says("explanation").contains("/lib, which is not searched"));
}

#[test]
fn origin_is_where_a_link_to_the_program_leads() {
    let bench = linked("", "");
    fs::create_dir(bench.path("bin")).unwrap();
    symlink("../program", bench.path("bin/link")).unwrap();
    assert_eq!(bench.check("bin/link").rules(), NOTHING);
}

#[test]
fn library_for_another_machine_is_passed_over() {
    for (offset, value) in [(E_IDENT_CLASS, 1), (E_MACHINE, 43)] {
        let bench = linked("", "");
        let mut foreign = fs::read(bench.path("lib/libeos.so")).unwrap();
        foreign[offset] = value;
        fs::write(bench.path("libeos.so"), foreign).unwrap();
        assert_eq!(bench.check("program --lib-path .").rules(), NOTHING);
        fs::remove_file(bench.path("lib/libeos.so")).unwrap();
        assert_eq!(bench.check("program --lib-path .").rules(), ["check-foreign-library"]);
    }
}

#[test]
fn search_ends_at_a_file_that_is_not_elf() {
    let bench = linked("", "");
    fs::write(bench.path("libeos.so"), "INPUT(libeos.so.2)").unwrap();
    let checked = bench.check("program --lib-path .");
    assert_eq!(checked.rules(), ["check-unusable-library"]);
    assert!(checked.says("explanation").contains("not an ELF file"));
}

#[test]
fn older_library_lacks_the_version() {
    let bench = linked("-Wl,--version-script=new.map", "");
    assert_eq!(bench.check("program").rules(), NOTHING);
    bench.library("lib/libeos.so", "eos.c -Wl,--version-script=old.map");
    assert!(bench.run_program().stderr.contains("EOS_1.10' not found"));
    let checked = bench.check("program");
    assert_eq!(checked.rules(), ["check-library-too-old"]);
    assert_eq!(checked.says("title"), "libeos.so lacks version EOS_1.10");
    assert!(checked.says("explanation").contains("up to EOS_1.9"));
}

#[test]
fn library_without_versions_is_only_a_note() {
    let bench = linked("-Wl,--version-script=new.map", "");
    bench.library("lib/libeos.so", "eos.c");
    let checked = bench.check("program");
    assert_eq!(checked.rules(), ["check-unversioned-library"]);
    assert!(checked.cause().is_null());
}

#[test]
fn undefined_function_is_certain_only_when_it_is_bound_at_load() {
    for (binding, confidence) in [("-Wl,-z,now", "certain"), ("-Wl,-z,lazy", "likely")] {
        let bench = linked("", binding);
        bench.library("lib/libeos.so", "empty.c");
        assert!(bench.run_program().stderr.contains("undefined symbol: pressure"));
        let checked = bench.check("program");
        assert_eq!(checked.says("title"), "No library defines pressure");
        assert_eq!(checked.says("confidence"), confidence);
    }
}

#[test]
fn library_checked_alone_may_expect_symbols_from_its_host() {
    let bench = bench();
    let checked = bench.library("plugin.so", "eos.c -DTABLE").check("plugin.so");
    assert_eq!(checked.rules(), ["check-symbols-from-host"]);
    assert!(checked.cause().is_null());
}

#[test]
fn two_mpi_implementations_clash_and_a_profiler_does_not() {
    let bench = bench();
    let mpi = "int PMPI_Init() {} int PMPI_Comm_rank() {} int PMPI_Comm_size() {} int PMPI_Type_commit() {}";
    fs::write(bench.path("mpi.c"), mpi).unwrap();
    fs::write(bench.path("profiler.c"), "int MPI_Init() {} int PMPI_Init() {}").unwrap();
    bench
        .library("libone.so", "mpi.c")
        .library("libtwo.so", "mpi.c")
        .library("libprofiler.so", "profiler.c");
    bench.library("libeos.so", "eos.c libone.so").cc("program", "main.c libeos.so libone.so");
    assert_eq!(bench.check("program --lib-path . --preload libprofiler.so").rules(), NOTHING);

    let checked = bench.library("libeos.so", "eos.c libtwo.so").check("program --lib-path .");
    assert_eq!(checked.says("title"), "Two MPI libraries in one process: libone.so and libtwo.so");
    assert!(checked.says("explanation").contains("the second with libeos.so"));
}

#[test]
fn sysroot_has_its_own_configuration_and_keeps_absolute_links_inside() {
    let bench = Bench::with(&[
        ("start.c", "int pressure(void); void _start(void) { pressure(); }"),
        ("eos.c", "int pressure(void) { return 0; }"),
        ("root/etc/ld.so.conf", "include ld.so.conf.d/*.conf\ninclude /etc/ld.so.conf"),
        ("root/etc/ld.so.conf.d/site.conf", "# the site's libraries\n/opt/site/lib"),
        ("root/opt/site/lib/README", ""),
    ]);
    bench
        .library("root/loader/ld.so", "eos.c -nostdlib")
        .library("root/store/libeos.so", "eos.c -nostdlib");
    bench
        .cc("program", "start.c -nostdlib root/store/libeos.so -Wl,--dynamic-linker,/loader/ld.so");
    let link = bench.path("root/opt/site/lib/libeos.so");
    symlink("/store/libeos.so", &link).unwrap();
    let checked = bench.check("program --sysroot root");
    assert_eq!(checked.rules(), NOTHING);
    assert_eq!(checked.found_by("root/store/libeos.so"), Some("ld.so.conf"));

    fs::remove_file(&link).unwrap();
    symlink("/opt/site/lib/libeos.so", &link).unwrap();
    assert_eq!(bench.check("program --sysroot root").rules(), ["check-missing-library"]);
}

#[test]
fn program_of_another_cpu_asks_for_a_sysroot() {
    let program = project("samples/sparc-bus-error/readtrack");
    let bench = bench();
    fs::copy(program, bench.path("program")).unwrap();
    let checked = bench.check("program --sysroot .");
    assert_eq!(checked.rules(), ["check-missing-loader"]);
    assert!(checked.says("explanation").contains("sparc64"));
}
