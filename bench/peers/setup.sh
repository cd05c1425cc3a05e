#!/usr/bin/env bash
# Installs the peers into DIR, which must be outside the repository and readable by all users.
# Needs micromamba, python3, make and a C++ compiler (for better-sqlite3).
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: setup.sh DIR}/node"
dir=$(cd "$1" && pwd)

micromamba create -y -q -p "$dir/env" -c conda-forge temporalio-cli=1.7.0 postgresql=18.6 nodejs=24.16.0

# The two need different major versions of the MCP SDK.
for peer in langgraph pydantic; do
	python3 -m venv "$dir/$peer"
	"$dir/$peer/bin/pip" install -q --disable-pip-version-check -r "$here/requirements-$peer.txt"
done

export PATH="$dir/env/bin:$PATH"
cp -f "$here/package.json" "$here/package-lock.json" "$dir/node"
cd "$dir/node"
npm ci --no-audit --no-fund --ignore-scripts
# Built from source against this Node's headers, so nothing is downloaded.
npm_config_nodedir="$dir/env" npm_config_build_from_source=true npm rebuild better-sqlite3
touch "$dir/installed"
