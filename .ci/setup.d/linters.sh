#!/usr/bin/env bash
# Installs the linters for Go, shell and Python.
set -euo pipefail

tools=${TIDEMARK_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tidemark-tools}
home=$tools/linters
mkdir -p "$tools/bin"

[ -x "$home/conda/bin/shellcheck" ] || micromamba create -q -y -p "$home/conda" -c conda-forge golangci-lint=(devel) shellcheck
if [ ! -x "$home/python/bin/mypy" ]; then
	python3 -m venv "$home/python"
	"$home/python/bin/pip" install -q --disable-pip-version-check ruff==0.17.8 mypy==2.5.0
fi
ln -sf "$home"/conda/bin/{golangci-lint,shellcheck} "$home"/python/bin/{ruff,mypy} "$tools/bin/"
