#!/bin/sh
# Prepares the Temporal server of docker-compose.yml. Both parts are safe to run again.
set -eu
case $1 in
schema)
	for pair in temporal:temporal temporal_visibility:visibility; do
		temporal-sql-tool --db "${pair%:*}" setup-schema -v 0.0
		temporal-sql-tool --db "${pair%:*}" update-schema -d "/etc/temporal/schema/postgresql/v12/${pair#*:}/versioned"
	done
	;;
namespace)
	until temporal operator cluster health; do sleep 1; done
	namespace=${TEMPORAL_NAMESPACE:-default}
	temporal operator namespace describe -n "$namespace" >/dev/null 2>&1 ||
		temporal operator namespace create -n "$namespace" --retention 720h
	# The server's caches learn of a new namespace some seconds later.
	until temporal workflow count -n "$namespace" >/dev/null 2>&1; do sleep 1; done
	;;
esac
