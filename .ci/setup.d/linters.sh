#!/usr/bin/env bash
# Installs the linters for Go, shell, Python and JavaScript, and the packages against which bench/peers is type-checked.
set -euo pipefail

peers=$(cd "$(dirname "$0")/../../bench/peers" && pwd)
tools=${TIDEMARK_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tidemark-tools}
home=$tools/linters
wanted=$(cat "$0" "$peers/package-lock.json" | cksum)
mkdir -p "$tools/bin"

if [ "$(cat "$home/installed" 2>/dev/null)" != "$wanted" ]; then
	rm -rf "$home"
	mkdir -p "$home/peers"
	micromamba create -q -y -p "$home/conda" -c conda-forge golangci-lint=2.12.2 shellcheck
	python3 -m venv "$home/python"
	"$home/python/bin/pip" install -q --disable-pip-version-check ruff==0.17.8 mypy==2.5.0
	npm install --prefix "$home/biome" --no-audit --no-fund --ignore-scripts --loglevel error @biomejs/biome@2.6.12
	cp "$peers"/package{,-lock}.json "$home/peers/"
	(cd "$home/peers" && npm ci --no-audit --no-fund --ignore-scripts --loglevel error)
	echo "$wanted" >"$home/installed"
fi
ln -sf "$home"/conda/bin/{golangci-lint,shellcheck} "$home"/python/bin/{ruff,mypy} "$home/biome/node_modules/.bin/biome" "$tools/bin/"
