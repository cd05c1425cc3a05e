#!/usr/bin/env bash
# Installs the real MCP servers, the MCP conformance suite and an OIDC provider that the tests use.
set -euo pipefail

node_version=22 # for the conformance suite and the provider
node_packages=(
	@modelcontextprotocol/server-everything@2026.8.31
	@modelcontextprotocol/server-filesystem@2026.8.31
	@modelcontextprotocol/server-memory@2026.8.31
	@modelcontextprotocol/conformance@0.1.16
	oidc-provider@9.16.1
)
python_packages=(mcp-server-git==2026.10.19)

tools=${TIDEMARK_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tidemark-tools}
home=$tools/mcp
wanted="$node_version ${node_packages[*]} ${python_packages[*]}"
mkdir -p "$tools/bin"

if [ "$(cat "$home/installed" 2>/dev/null)" != "$wanted" ]; then
	rm -rf "$home"
	mkdir -p "$home"
	micromamba create -q -y -p "$home/node" -c conda-forge "nodejs=$node_version"
	npm install --prefix "$home" --no-audit --no-fund --ignore-scripts --loglevel error "${node_packages[@]}"
	python3 -m venv "$home/venv"
	"$home/venv/bin/pip" install -q --disable-pip-version-check "${python_packages[@]}"
	echo "$wanted" >"$home/installed"
fi

ln -sf "$home"/node_modules/.bin/mcp-server-{everything,filesystem,memory} "$home/venv/bin/mcp-server-git" "$tools/bin/"

launcher() {
	rm -f "$tools/bin/$1"
	printf '#!/bin/sh\n%s "$@"\n' "$2" >"$tools/bin/$1"
	chmod +x "$tools/bin/$1"
}
launcher mcp-conformance "exec '$home/node/bin/node' '$home/node_modules/.bin/conformance'"
launcher node-with-oidc-provider "cd '$home' && exec node/bin/node"
launcher node-with-mcp-sdk "NODE_PATH='$home/node_modules' exec '$home/node/bin/node'" # the servers bring the SDK
