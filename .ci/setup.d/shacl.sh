#!/usr/bin/env bash
# Installs pySHACL, against which the shape rules are tested.
set -euo pipefail

wanted=pyshacl==0.40.2
tools=${TIDEMARK_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tidemark-tools}
home=$tools/shacl
mkdir -p "$tools/bin"

if [ "$(cat "$home/installed" 2>/dev/null)" != "$wanted" ]; then
	rm -rf "$home"
	python3 -m venv "$home"
	"$home/bin/pip" install -q --disable-pip-version-check "$wanted"
	echo "$wanted" >"$home/installed"
fi

ln -sf "$home/bin/pyshacl" "$tools/bin/"
