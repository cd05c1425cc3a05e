#!/bin/sh
# Writes the secrets that docker-compose.yml needs to .env beside it, or to the file named.
set -eu
file=${1:-$(dirname "$0")/../../.env}
if [ -e "$file" ]; then
	echo "$file exists. It holds the key to the journal, so it is left as it is." >&2
	exit 1
fi
umask 077
for name in TIDEMARK_TOKEN TIDEMARK_KEY POSTGRES_PASSWORD JOURNAL_PASSWORD TEMPORAL_DB_PASSWORD NEO4J_PASSWORD; do
	echo "$name=$(od -An -v -N32 -tx1 /dev/urandom | tr -d ' \n')"
done >"$file"
echo "# MODEL_URL=http://host.docker.internal:8000/v1" >>"$file"
