#!/usr/bin/env bash
# Installs Neo4j, PostgreSQL and a Temporal server for the tests, starts them on
# loopback, and writes their addresses to $TIDEMARK_TOOLS/services.env.
# `services.sh stop` stops them and discards their data.
set -euo pipefail

neo4j_version=5.26.30
temporal_version=1.7.0
neo4j_port=17687
postgres_port=15432
temporal_port=17233

tools=${TIDEMARK_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tidemark-tools}
neo4j_lib=$tools/neo4j-$neo4j_version
# Not under $tools: PostgreSQL refuses to run as root, and its own user cannot enter root's home.
state=/tmp/tidemark-services-$(id -u)

fail() {
	echo "services.sh: $*" >&2
	exit 1
}

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }
as_postgres() { if [ "$(id -u)" = 0 ]; then (cd / && runuser -u postgres -- "$@"); else "$@"; fi; }
debian() { as_root apt-get update -qq && as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@"; }
postgres_bin() { printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1; }
java17() { printf '%s\n' /usr/lib/jvm/java-17-openjdk-*/bin/java | head -1; }
listening() { (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# The command line is checked too, since a stale pid may have been given to another process.
running() { [ -f "$state/$1.pid" ] && grep -qaF "$state/$1" "/proc/$(cat "$state/$1.pid")/cmdline" 2>/dev/null; }

launch() {
	local name=$1 port=$2
	shift 2
	! listening "$port" || fail "port $port, which $name needs, is in use"
	setsid "$@" >"$state/$name.log" 2>&1 </dev/null &
	echo $! >"$state/$name.pid"
}

await() {
	local name=$1 deadline=$((SECONDS + 300))
	shift
	until "$@" >/dev/null 2>&1; do
		sleep 0.5
		if ! running "$name" || ((SECONDS > deadline)); then
			tail -30 "$state/$name.log" >&2
			fail "$name did not start"
		fi
	done
}

install_neo4j() {
	[ -x "$(java17)" ] || debian openjdk-17-jre-headless
	[ ! -d "$neo4j_lib" ] || return 0
	command -v mvn >/dev/null || debian maven
	local build=$tools/neo4j-build
	mkdir -p "$build"
	cat >"$build/pom.xml" <<-POM
		<project>
		  <modelVersion>4.0.0</modelVersion>
		  <groupId>tidemark</groupId><artifactId>neo4j-for-tests</artifactId><version>1</version>
		  <dependencies>
		    <dependency><groupId>org.neo4j</groupId><artifactId>neo4j</artifactId><version>$neo4j_version</version></dependency>
		  </dependencies>
		</project>
	POM
	mvn -B -q -f "$build/pom.xml" org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
		-DincludeScope=runtime -DoutputDirectory="$build/lib" -Dmdep.prependGroupId=true
	mv "$build/lib" "$neo4j_lib"
	rm -r "$build"
}

start_neo4j() {
	! running neo4j || return 0
	install_neo4j
	local home=$state/neo4j
	if [ ! -d "$home/data" ]; then
		mkdir -p "$home/conf"
		cat >"$home/conf/neo4j.conf" <<-CONF
			server.bolt.enabled=true
			server.bolt.listen_address=127.0.0.1:$neo4j_port
			server.bolt.advertised_address=127.0.0.1:$neo4j_port
			server.http.enabled=false
			server.https.enabled=false
			server.memory.pagecache.size=256m
			db.tx_log.preallocate=false
			db.tx_log.rotation.retention_policy=keep_none
			dbms.security.auth_enabled=true
			dbms.usage_report.enabled=false
		CONF
		NEO4J_HOME=$home NEO4J_CONF=$home/conf "$(java17)" -XX:TieredStopAtLevel=1 -cp "$neo4j_lib/*" \
			org.neo4j.cli.AdminTool dbms set-initial-password "$password" >/dev/null
	fi
	launch neo4j $neo4j_port "$(java17)" -Xmx768m -XX:+UseSerialGC -cp "$neo4j_lib/*" \
		--add-opens=java.base/java.nio=ALL-UNNAMED --add-opens=java.base/java.io=ALL-UNNAMED \
		--add-opens=java.base/sun.nio.ch=ALL-UNNAMED \
		org.neo4j.server.CommunityEntryPoint --home-dir="$home" --config-dir="$home/conf" --console-mode
}

start_postgres() {
	[ -x "$(postgres_bin)/initdb" ] || debian postgresql
	local home=$state/postgres bin
	bin=$(postgres_bin)
	if [ ! -f "$home/data/PG_VERSION" ]; then
		install -d -m 700 "$home"
		echo "$password" >"$home/password"
		[ "$(id -u)" != 0 ] || chown -R postgres "$home"
		as_postgres "$bin/initdb" -D "$home/data" -U tidemark --pwfile "$home/password" -A scram-sha-256 \
			-E UTF8 --locale C --no-sync >/dev/null
	fi
	as_postgres "$bin/pg_ctl" -D "$home/data" status >/dev/null ||
		as_postgres setsid "$bin/pg_ctl" -D "$home/data" -l "$home/log" -s -w -t 300 start </dev/null \
			-o "-h 127.0.0.1 -p $postgres_port -k $home -c max_connections=300" ||
		fail "PostgreSQL did not start: $(tail -5 "$home/log")"
}

start_temporal() {
	local home=$tools/temporal-$temporal_version
	[ -x "$home/bin/temporal" ] || micromamba create -q -y -p "$home" -c conda-forge "temporalio-cli=$temporal_version"
	ln -sf "$home/bin/temporal" "$tools/bin/temporal"
	running temporal || launch temporal $temporal_port "$home/bin/temporal" server start-dev --headless \
		--ip 127.0.0.1 --port $temporal_port --log-level error --db-filename "$state/temporal.db" \
		--sqlite-pragma journal_mode=wal --sqlite-pragma synchronous=normal
}

stop() {
	local name
	for name in neo4j temporal; do
		if running $name; then kill -KILL "$(cat "$state/$name.pid")"; fi
		while running $name; do sleep 0.1; done
	done
	local pg_ctl=("$(postgres_bin)/pg_ctl" -D "$state/postgres/data" -s)
	if as_postgres "${pg_ctl[@]}" status >/dev/null 2>&1; then as_postgres "${pg_ctl[@]}" -m immediate stop; fi
	rm -rf "$state" "$tools/services.env"
}

start() {
	mkdir -p "$tools/bin"
	[ -f "$state/password" ] || (umask 077 && od -An -N16 -tx1 /dev/urandom | tr -d ' \n' >"$state/password")
	password=$(cat "$state/password")
	start_neo4j
	start_temporal
	start_postgres
	await temporal "$tools/bin/temporal" operator namespace describe -n default --address 127.0.0.1:$temporal_port
	await neo4j grep -q 'Started\.' "$state/neo4j.log"
	umask 077
	cat >"$tools/services.env" <<-ENV
		export TIDEMARK_TEST_NEO4J=bolt://127.0.0.1:$neo4j_port
		export TIDEMARK_TEST_NEO4J_PASSWORD=$password
		export TIDEMARK_TEST_POSTGRES='postgres://tidemark:$password@127.0.0.1:$postgres_port/postgres?sslmode=disable'
		export TIDEMARK_TEST_TEMPORAL=127.0.0.1:$temporal_port
	ENV
}

mkdir -p "$state"
[ -O "$state" ] && [ ! -L "$state" ] || fail "$state belongs to someone else"
chmod 711 "$state"
case ${1:-start} in
start | stop) "${1:-start}" ;;
*) fail "usage: services.sh [start|stop]" ;;
esac
