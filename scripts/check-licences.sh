#!/bin/bash
# Checks the licence of every dependency against deny.toml.
# Without cargo-deny on PATH, installs it under target/: a ready build if micromamba can get one.
set -euo pipefail
cd "$(dirname "$0")/.."

version=0.19.0
tools=$PWD/target/cargo-deny
PATH=$PATH:$tools/bin

if ! command -v cargo-deny >/dev/null; then
    { command -v micromamba >/dev/null && micromamba create -q -y -p "$tools" -c conda-forge "cargo-deny=$version"; } ||
        cargo install --locked --debug --root "$tools" "cargo-deny@$version"
fi
cargo-deny --locked check licenses
