#!/usr/bin/env bash
# Installs schemathesis, which tests the REST API against its OpenAPI description.
set -euo pipefail

version=4.32.5

tools=${TIDEMARK_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tidemark-tools}
venv=$tools/schemathesis-$version
mkdir -p "$tools/bin"

if [ ! -x "$venv/bin/schemathesis" ]; then
	python3 -m venv "$venv"
	"$venv/bin/pip" install -q --disable-pip-version-check --no-compile "schemathesis==$version"
fi
ln -sf "$venv/bin/schemathesis" "$tools/bin/schemathesis"
