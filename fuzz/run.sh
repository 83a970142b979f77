#!/bin/bash
# Usage: fuzz/run.sh [SECONDS [TARGET...]]. Needs cargo-fuzz (`cargo install cargo-fuzz`) and g++.
# An input that panics, or takes 10 s or 1 GiB, is saved under fuzz/artifacts/.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-300}
targets=("${@:2}")
((${#targets[@]})) || targets=(core_notes unwinder variables text_cleaning stack_readers rule_files python_heap)

seed() {
    case $1 in
    core_notes)
        for core in samples/core.1803 samples/*/core*.gz; do
            { gzip -cdf "$core" || true; } | head -c 32768 >"$2/${core//\//-}"
        done
        ;;
    unwinder | variables) for sample in 0 1 2; do { printf %s $sample && head -c 64 /dev/urandom; } >"$2/$sample"; done ;;
    text_cleaning | stack_readers) cp samples/{job.e123,*.txt,*.log} samples/mpi-hang/rank-0.txt "$2" ;;
    rule_files) cp tests/fixtures/rules-v1.toml "$2" ;;
    esac
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# The code is safe Rust, so overflow checks and assertions find more than a sanitizer would.
options=(--sanitizer none --features libfuzzer-sys/link_libfuzzer)
export CARGO_PROFILE_RELEASE_LTO=false
cargo fuzz build "${options[@]}"
for target in "${targets[@]}"; do
    mkdir -p "fuzz/corpus/$target"
    seed "$target" "fuzz/corpus/$target"
    TMPDIR=$scratch RAYON_NUM_THREADS=1 cargo fuzz run "${options[@]}" "$target" -- \
        -max_total_time="$seconds" -timeout=10 -rss_limit_mb=1024 -max_len=32768
done
