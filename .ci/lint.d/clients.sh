#!/usr/bin/env bash
# Lints and type-checks examples/clients, with what .ci/setup.d/clients.sh installs.
set -euo pipefail

home=${TIDEMARK_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tidemark-tools}/clients
# A copy, so that neither node_modules nor a cache lands in the repository.
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R "$(dirname "$0")/../../examples/clients/." "$copy"
PATH=$home/venv/bin:$home/node_modules/.bin:$PATH

cd "$copy/python"
ruff check .
ruff format --check .
mypy --strict --cache-dir "$home/mypy" .

cd "$copy/typescript"
ln -sfn "$home/node_modules" node_modules
biome ci --error-on-warnings --indent-style=space --line-width=100 ./*.ts
tsc --noEmit
