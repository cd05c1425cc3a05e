#!/usr/bin/env bash
# Builds dist/tidemark_VERSION_OS_ARCH.tar.gz, for this machine or for GOOS and GOARCH.
set -euo pipefail
cd "$(dirname "$0")/.."

name=tidemark_$(git describe --tags --always --dirty)_$(go env GOOS)_$(go env GOARCH)
mkdir -p "dist/$name"
CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o "dist/$name/" ./cmd/tidemark
git archive HEAD LICENSE README.md CHANGELOG.md docs examples schema | tar -x -C "dist/$name"
tar -czf "dist/$name.tar.gz" -C dist "$name"
rm -r "dist/$name"
echo "dist/$name.tar.gz"
