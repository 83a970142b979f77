#!/bin/bash
# Usage: check-cross.sh [CPU...]. Builds the archives for POWER and Arm, and has each binary diagnose
# every sample under qemu-user. Each report must be the one that this machine's own build gives.
set -euo pipefail
cd "$(dirname "$0")/.."

(($#)) || set -- ppc64le aarch64
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# unpack CPU
unpack() {
    local archive
    archive=$(scripts/release.sh --cpu "$1")
    mkdir "$scratch/$1"
    tar -C "$scratch/$1" --strip-components=1 -xf "$archive"
}

# reports COMMAND... runs the commands of samples/README.md with it.
reports() (
    cd samples
    # shellcheck disable=SC2016 # The backquotes are Markdown.
    sed -n 's/^| `hpcdiag \([^`]*\)`.*/\1/p' README.md | while read -r arguments; do
        # shellcheck disable=SC2086 # They are words and globs.
        "$@" $arguments --format json
    done
)

own=$(uname -m)
unpack "$own"
reports "$scratch/$own/bin/hpcdiag" >"$scratch/$own.json"
count=$(grep -c '"diagnoses"' "$scratch/$own.json")
for cpu; do
    unpack "$cpu"
    reports "qemu-$cpu" "$scratch/$cpu/bin/hpcdiag" >"$scratch/$cpu.json"
    cmp "$scratch/$own.json" "$scratch/$cpu.json"
    echo "ok: $cpu gives the same $count reports"
done
