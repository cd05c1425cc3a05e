#!/usr/bin/env bash
# Installs Temporal's Python and TypeScript SDKs, and the linters, for examples/clients.
set -euo pipefail

examples=$(cd "$(dirname "$0")/../../examples/clients" && pwd)
linters=(ruff==0.17.8 mypy==2.5.0)
tools=${TIDEMARK_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tidemark-tools}
home=$tools/clients
wanted="${linters[*]} $(cat "$examples/python/requirements.txt" "$examples/typescript/package.json")"

if [ "$(cat "$home/installed" 2>/dev/null)" != "$wanted" ]; then
	rm -rf "$home"
	mkdir -p "$home"
	cp "$examples/typescript/package.json" "$home/"
	npm install --prefix "$home" --no-audit --no-fund --ignore-scripts --loglevel error
	python3 -m venv "$home/venv"
	"$home/venv/bin/pip" install -q --disable-pip-version-check --no-compile -r "$examples/python/requirements.txt" "${linters[@]}"
	echo "$wanted" >"$home/installed"
fi

echo "export TIDEMARK_TEST_CLIENTS='$home'" >"$tools/clients.env"
