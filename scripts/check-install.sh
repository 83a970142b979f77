#!/bin/bash
# Usage: check-install.sh [FILE]. Installs hpcdiag in each documented way that needs only Cargo and maturin,
# and has each binary diagnose a sample from another directory. The archive's binary is copied to FILE.
set -euo pipefail
kept=${1:+$(realpath -m "$1")}
cd "$(dirname "$0")/.."

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
scratch=$(mktemp -d)
mkdir "$scratch/job"
cp samples/{core.1803,osscollect} "$scratch/job"
trap 'rm -rf "$scratch"' EXIT

# diagnoses WAY PREFIX
diagnoses() {
    local report
    report=$(cd "$scratch/job" && env -i "$2/bin/hpcdiag" core.1803 --exe osscollect --format json)
    if ! grep -Eq '"cause": ?"container-corruption"' <<<"$report"; then
        echo "FAILED: $1 gives a binary that does not diagnose the sample" >&2
        exit 1
    fi
    echo "ok: $1"
}

# installs WAY ARGUMENT...
installs() {
    local prefix
    prefix=$(mktemp -d -p "$scratch")
    cargo install --quiet --locked --root "$prefix" "${@:2}"
    diagnoses "$1" "$prefix"
}

# The clone holds only what is committed. It is built to show that nothing is missing, so unoptimised.
git clone --quiet . "$scratch/clone"
installs "cargo install --git" --git "file://$scratch/clone" hpcdiag \
    --config profile.release.package.hpcdiag.opt-level=0

rm -f "$CARGO_TARGET_DIR"/package/hpcdiag-*.crate
cargo package --quiet --locked --no-verify --allow-dirty
mkdir "$scratch/crate"
tar -C "$scratch/crate" --strip-components=1 -xf "$CARGO_TARGET_DIR"/package/hpcdiag-*.crate
# Cargo takes every copy of the source for the same package, and would reuse a newer build of another.
find "$scratch/crate" -type f -exec touch {} +
installs "the crate from cargo package" --path "$scratch/crate"

# For the same reason these reuse that build, which was of copies of their files.
installs "cargo install --path" --path .

made=$(DIST=$scratch/dist scripts/release.sh --wheel)
{ read -r archive && read -r wheel; } <<<"$made"
python3 -m venv "$scratch/venv"
"$scratch/venv/bin/pip" install --quiet --no-index "$wheel"
mkdir "$scratch/archive"
tar -C "$scratch/archive" --strip-components=1 -xf "$archive"
for file in {archive,venv}/share/{man/man1/hpcdiag{,-check}.1,zsh/site-functions/_hpcdiag,doc/hpcdiag/THIRD-PARTY-NOTICES}; do
    test -s "$scratch/$file" || { echo "FAILED: there is no $file" >&2 && exit 1; }
done
if readelf -ldW "$scratch/venv/bin/hpcdiag" | grep -E 'INTERP|NEEDED' >&2; then
    echo "FAILED: the wheel's binary is not static" >&2 && exit 1
fi
diagnoses "the wheel" "$scratch/venv"
diagnoses "the release archive" "$scratch/archive"
[[ -z $kept ]] || cp "$scratch/archive/bin/hpcdiag" "$kept"
