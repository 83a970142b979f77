#!/bin/bash
# Builds dist/hpcdiag-VERSION-CPU-linux.tar.gz: a static binary, man pages, completions and licences.
# Prints the archive's path. `release.sh --debug` makes the same from a debug build.
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1-} in
"") profile=release folder=release suffix= ;;
--debug) profile=dev folder=debug suffix=-debug ;;
*) echo "usage: $0 [--debug]" >&2 && exit 2 ;;
esac

fail() { echo "$0: $*" >&2 && exit 1; }

heading() { printf '\n======== %s ========\n\n' "$*"; }

# licence_texts CRATE_FOLDER
licence_texts() {
    find "$1" -maxdepth 2 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copyright*' \) -print0 |
        sort -z | xargs -0r cat | grep '' && return
    echo "The crate holds no licence file; the standard text applies. Its manifest gives:"
    grep -E '^(authors|repository) =' "$1/Cargo.toml"
}

notices() {
    local name version licence
    echo "hpcdiag's binary holds the following works of others."
    heading "The Rust standard library (MIT OR Apache-2.0)"
    echo "See rust-standard-library.html."
    heading "The GNU C Library (LGPL-2.1-or-later), $(getconf GNU_LIBC_VERSION)"
    echo "It is linked statically; its licence is in LGPL-2.1. To link hpcdiag with another copy of it,"
    echo "run scripts/release.sh in hpcdiag's source. Its source is at https://www.gnu.org/software/libc/."
    cargo tree --locked --edges normal,no-proc-macro --prefix none --no-dedupe --format '{p} {l}' |
        tail -n +2 | sort -u | while read -r name version licence; do
        heading "$name $version ($licence)"
        licence_texts "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$name-${version#v}"
    done
}

# The flag goes to the final link alone, so the dependencies of an ordinary build serve as they are.
cargo rustc --locked --profile "$profile" --bin hpcdiag -- -C target-feature=+crt-static
binary=${CARGO_TARGET_DIR:-target}/$folder/hpcdiag

if readelf -ldW "$binary" | grep -E 'INTERP|NEEDED' >&2; then
    fail "the binary is not static"
fi
# Even in a static program, glibc serves these by loading the libraries of the machine that runs it.
# Only the public names count: `fork` alone links in glibc's internal lookup code, which nothing calls.
if nm "$binary" | grep -E ' (get(pw|gr)(nam|uid|gid)(_r)?|getaddrinfo|gethostbyname2?(_r)?|iconv_open)$' >&2; then
    fail "the binary needs glibc's shared libraries for the functions above"
fi

name=hpcdiag-$("$binary" --version | cut -d' ' -f2)-$(uname -m)-linux$suffix
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
share=$stage/$name/share
doc=$share/doc/hpcdiag

install -Ds "$binary" "$stage/$name/bin/hpcdiag"
mkdir -p "$share"/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
"$binary" manual "$share/man/man1"
"$binary" completions bash >"$share/bash-completion/completions/hpcdiag"
"$binary" completions zsh >"$share/zsh/site-functions/_hpcdiag"
"$binary" completions fish >"$share/fish/vendor_completions.d/hpcdiag.fish"
install -Dm644 -t "$doc" README.md LICENSE-MIT LICENSE-APACHE
cp -r docs "$doc"
notices >"$doc/THIRD-PARTY-NOTICES"
cp "$(rustc --print sysroot)/share/doc/rust/COPYRIGHT-library.html" "$doc/rust-standard-library.html"
# Where Debian, and then Red Hat, keep it.
cp /usr/share/common-licenses/LGPL-2.1 "$doc" 2>/dev/null || cp /usr/share/licenses/glibc/COPYING.LIB "$doc/LGPL-2.1"

mkdir -p dist
tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mode=go=rX -czf "dist/$name.tar.gz" "$name"
(cd dist && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
echo "$PWD/dist/$name.tar.gz"
