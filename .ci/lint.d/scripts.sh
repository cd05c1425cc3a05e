#!/usr/bin/env bash
# Lints all shell, Python, JavaScript, TypeScript and CSS, and type-checks bench/ and scripts/.
set -euo pipefail
cd "$(dirname "$0")/../.."
home=${TIDEMARK_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tidemark-tools}/linters

git ls-files -z '*.sh' .ci/run bench/run | xargs -0 shellcheck
ruff check --no-cache .
git ls-files -z '*.js' '*.cjs' '*.ts' | xargs -0 biome lint --error-on-warnings
git ls-files -z '*.css' | xargs -0 biome lint --diagnostic-level=error

mypy --strict --cache-dir "$home/mypy" bench/harness
# These are checked without their libraries, which only a benchmark or a real model installs.
mypy --strict --cache-dir "$home/mypy" --ignore-missing-imports --allow-subclassing-any --allow-untyped-decorators bench/peers scripts
cp bench/peers/*.ts bench/peers/tsconfig.json "$home/peers/"
"$home/peers/node_modules/.bin/tsc" -p "$home/peers"
