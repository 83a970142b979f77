#!/bin/bash
# Cargo runs the compiler through this for hpcdiag and its fuzz targets. The dependencies stay as
# they are, since coverage counters in a regex engine cost most of a run and guide nothing of ours.
[[ " $* " != *" build_script_build "* ]] || exec "$@"
# The code is safe Rust, so overflow checks and assertions find more than a sanitizer would.
exec "$@" --cfg fuzzing -Cdebug-assertions -Coverflow-checks -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-{level=3,inline-8bit-counters,pc-table}
