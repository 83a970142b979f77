//! Preloaded libraries.

use super::bench::Bench;

const NOTHING: [&str; 0] = [];

const WRAPPER: &str = r#"
    #define _GNU_SOURCE
    #include <dlfcn.h>
    static long (*real)(long, long, long);
    #define TEXT(name) #name
    #define NAME(name) TEXT(name)
    __attribute__((noinline, ATTRIBUTE)) void look_up(void) { real = dlsym(RTLD_NEXT, NAME(WRAPPED)); }
    long WRAPPED(long a, long b, long c) { if (LAZY && !real) look_up(); return real(a, b, c); }"#;

fn preloading(wrapped: &str, flags: &str) -> Bench {
    let bench = Bench::with(&[("main.c", "int main(void) { return 0; }"), ("wrapper.c", WRAPPER)]);
    bench.cc("program", "main.c");
    bench.library(
        "libtrace.so",
        &format!("wrapper.c -fno-builtin -DWRAPPED={wrapped} {flags} -ldl"),
    );
    bench
}

const LAZY: &str = "-DLAZY=1 -DATTRIBUTE=used";

#[test]
fn lazy_wrapper_is_a_risk_and_no_cause() {
    for (wrapped, rule) in
        [("calloc", "check-lazy-allocator-wrapper"), ("read", "check-lazy-io-wrapper")]
    {
        for flags in ["-O0", "-O2 -fno-plt"] {
            let checked = preloading(wrapped, &format!("{LAZY} {flags}"))
                .check("program --preload ./libtrace.so");
            assert_eq!(checked.rules(), [rule]);
            assert_eq!(checked.says("role"), "note");
            assert!(checked.says("explanation").contains(wrapped));
        }
    }
}

#[test]
fn wrapper_that_looks_up_in_its_constructor_is_no_risk() {
    let bench = preloading("read", "-DLAZY=0 -DATTRIBUTE=constructor");
    assert_eq!(bench.check("program --preload ./libtrace.so").rules(), NOTHING);
}

#[test]
fn lazy_wrapper_of_another_call_is_no_risk() {
    assert_eq!(preloading("rand", LAZY).check("program --preload ./libtrace.so").rules(), NOTHING);
}

#[test]
fn ld_preload_counts_like_the_option() {
    let checked =
        preloading("lseek64", LAZY).check_with(&[("LD_PRELOAD", "./libtrace.so")], "program");
    assert_eq!(checked.rules(), ["check-lazy-io-wrapper"]);
}

#[test]
fn missing_preload_is_a_note_as_the_loader_goes_on() {
    let checked = preloading("read", LAZY).check("program --preload libabsent.so");
    assert_eq!(checked.rules(), ["check-preload-ignored"]);
    assert!(checked.cause().is_null());
}

#[test]
fn static_program_takes_no_preload() {
    let bench = preloading("read", LAZY);
    let checked = bench
        .cc("program", "main.c -static -nostdlib -Wl,-e,main")
        .check("program --preload ./libtrace.so");
    assert_eq!(checked.rules(), NOTHING);
    assert!(checked.warns("static-program"));
}
