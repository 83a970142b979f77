//! A variable that a program and its library both have. Each program is also run, so that the
//! verdict is held to what really happens.

use super::bench::Bench;

const NOTHING: [&str; 0] = [];

const PROGRAM: &str = "
    #ifdef EXTERN
    extern
    #endif
    int task_count;
    void spawn(int);
    int main(void) { spawn(2); return task_count != 2; }";

fn bench() -> Bench {
    Bench::with(&[
        ("main.c", PROGRAM),
        ("runtime.c", "int task_count; void spawn(int count) { task_count = count; }"),
        ("wider.c", "long task_count; void spawn(int count) { task_count = count; }"),
        ("unused.c", "int task_count = 2; void spawn(int count) {}"),
        ("constant.c", "const int task_count = 2; int spawn(int count) { return task_count; }"),
        ("weak.c", "__attribute__((weak)) int task_count; void spawn(int n) { task_count = n; }"),
        ("hidden.map", "{ global: spawn; local: *; };"),
        ("functions.list", "{ spawn; };"),
    ])
}

fn built(library: &str, program: &str) -> Bench {
    let bench = bench();
    bench.library("librte.so", library);
    bench.cc("program", &format!("main.c {program} librte.so -Wl,-rpath,$ORIGIN"));
    bench
}

#[track_caller]
fn assert_sound(library: &str, program: &str) {
    let bench = built(library, program);
    assert_eq!(bench.run_program().code, Some(0));
    assert_eq!(bench.check("program").rules(), NOTHING);
}

#[track_caller]
fn assert_split(library: &str, program: &str) {
    let bench = built(library, program);
    assert_eq!(bench.run_program().code, Some(1));
    let checked = bench.check("program");
    assert_eq!(checked.rules(), ["check-split-variable"]);
    assert_eq!(checked.cause()["cause"], "duplicate-symbol");
    assert_eq!(checked.says("title"), "program and librte.so each use their own task_count");
}

#[test]
fn ordinary_copy_relocation_is_no_finding() {
    assert_sound("runtime.c", "-DEXTERN");
}

#[test]
fn definition_in_both_is_no_finding_when_the_loader_merges_them() {
    assert_sound("runtime.c", "");
    assert_sound("runtime.c -Wl,-Bsymbolic-functions", "");
}

#[test]
fn symbolic_library_splits_a_definition_and_a_copy() {
    assert_split("runtime.c -Wl,-Bsymbolic", "");
    assert_split("runtime.c -Wl,-Bsymbolic", "-DEXTERN");
}

#[test]
fn dynamic_list_splits_a_copy_though_no_flag_shows_it() {
    assert_split("runtime.c -Wl,--dynamic-list=functions.list", "-DEXTERN");
}

#[test]
fn protected_visibility_splits_a_definition() {
    assert_split("runtime.c -fvisibility=protected", "");
}

#[test]
fn program_that_takes_no_copy_shares_with_a_symbolic_library() {
    assert_sound("runtime.c -Wl,-Bsymbolic", "-DEXTERN -fPIC");
}

#[test]
fn variable_that_the_library_never_uses_or_cannot_change_is_no_finding() {
    assert_sound("unused.c", "-DEXTERN");
    assert_sound("unused.c -Wl,-Bsymbolic", "-DEXTERN");
    assert_sound("constant.c -Wl,-Bsymbolic", "-DEXTERN");
}

#[test]
fn variable_that_the_library_hides_is_taken_as_meant() {
    let bench = built("runtime.c -Wl,--version-script=hidden.map", "");
    assert_eq!(bench.check("program").rules(), NOTHING);
}

#[test]
fn split_of_a_weak_variable_is_only_a_note() {
    let checked = built("weak.c -Wl,-Bsymbolic", "").check("program");
    assert_eq!(checked.rules(), ["check-split-inline-static"]);
    assert!(checked.cause().is_null());
}

#[test]
fn variable_that_grew_in_the_library_no_longer_fits_its_copy() {
    let bench = built("runtime.c", "-DEXTERN");
    bench.library("librte.so", "wider.c");
    assert!(bench.run_program().stderr.contains("has different size"));
    let checked = bench.check("program");
    assert_eq!(checked.rules(), ["check-variable-grew"]);
    assert_eq!(checked.says("title"), "task_count has 4 bytes in program, and 8 in librte.so");
}

#[test]
fn copy_is_held_to_the_size_in_the_library_that_it_comes_from() {
    let bench = built("runtime.c", "");
    bench.library("libwide.so", "wider.c");
    bench.cc("program", "main.c -DEXTERN libwide.so librte.so -Wl,-rpath,$ORIGIN");
    assert_eq!(bench.run_program().code, Some(0));
    assert_eq!(bench.check("program").rules(), NOTHING);
}

#[test]
fn smaller_definition_in_the_program_is_overrun_by_the_library() {
    assert_eq!(
        built("wider.c", "").check("program").rules(),
        ["check-variable-replaced-by-smaller"]
    );
}

#[test]
fn plugin_shares_a_variable_only_if_the_program_exports_it() {
    let bench = bench();
    let opener = r#"#include <dlfcn.h>
        void spawn(int count) { ((void (*)(int))dlsym(dlopen("./librte.so", RTLD_NOW), "spawn"))(count); }"#;
    std::fs::write(bench.path("opener.c"), opener).unwrap();
    bench.library("librte.so", "runtime.c").cc("program", "main.c opener.c -ldl");
    assert_eq!(bench.run_program().code, Some(1));
    assert_eq!(bench.check("program --dlopen ./librte.so").rules(), ["check-unexported-variable"]);

    bench.cc("program", "main.c opener.c -ldl -rdynamic");
    assert_eq!(bench.run_program().code, Some(0));
    assert_eq!(bench.check("program --dlopen ./librte.so").rules(), NOTHING);
}

#[test]
fn object_that_both_construct_is_destroyed_twice() {
    // What a C++ compiler makes of a global object with a destructor.
    let object = "#include <stdlib.h>
        extern void *__dso_handle;
        int __cxa_atexit(void (*)(void *), void *, void *);
        void *registry;
        static void destroy(void *object) { free(*(void **)object); }
        __attribute__((constructor)) static void construct(void) {
            registry = malloc(64);
            __cxa_atexit(destroy, &registry, &__dso_handle);
        }";
    let bench = Bench::with(&[("object.c", object), ("main.c", "int main(void) { return 0; }")]);
    for flags in ["-O0", "-O2", "-O2 -fno-plt", "-O2 -fcf-protection -Wl,-z,ibtplt"] {
        bench.library("librte.so", &format!("object.c {flags}"));
        for placement in ["", "-fno-pie -no-pie"] {
            bench.cc(
                "program",
                &format!("main.c object.c {flags} {placement} librte.so -Wl,-rpath,$ORIGIN"),
            );
            assert_eq!(
                bench.check("program").rules(),
                ["check-variable-constructed-twice"],
                "{flags} {placement}"
            );
        }
    }
    assert!(bench.run_program().stderr.contains("double free"));
}
