#!/bin/bash
# Usage: install-manual.sh SHARE COMMAND... Has hpcdiag, which COMMAND runs, write its man pages and
# completions into a folder like /usr/local/share.
set -euo pipefail

share=$1
shift
mkdir -p "$share"/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
"$@" manual "$share/man/man1"
"$@" completions bash >"$share/bash-completion/completions/hpcdiag"
"$@" completions zsh >"$share/zsh/site-functions/_hpcdiag"
"$@" completions fish >"$share/fish/vendor_completions.d/hpcdiag.fish"
