#!/usr/bin/env bash
# Installs the programs that check docker-compose.yml and deploy/.
set -euo pipefail

tools=${TIDEMARK_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tidemark-tools}
conda=$tools/deploy-compose-5.5.1-kustomize-5.8.1
python=$tools/deploy-kubernetes-validate-1.37.0

mkdir -p "$tools/bin"
[ -x "$conda/bin/kustomize" ] || micromamba create -q -y -p "$conda" -c conda-forge docker-compose=5.5.1 kustomize=5.8.1
if [ ! -x "$python/bin/kubernetes-validate" ]; then
	python3 -m venv "$python"
	"$python/bin/pip" install -q kubernetes-validate==1.37.0
fi
ln -sf "$(find "$conda" -name docker-compose -not -type d -perm -u+x | head -1)" "$conda/bin/kustomize" "$python/bin/kubernetes-validate" "$tools/bin/"
