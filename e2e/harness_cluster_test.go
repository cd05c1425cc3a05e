package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"testing"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/jackc/pgx/v5"
	"github.com/neo4j/neo4j-go-driver/v5/neo4j"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/internal/seal"
)

// cluster is a home on the real PostgreSQL, Neo4j and Temporal, each behind a
// proxy that can be cut. It has a journal and a task queue of its own.
type cluster struct {
	*home
	// name is that of its task queue, and is free for its workflows.
	name, key, journalURL     string
	postgres, neo4j, frontend *toxiproxy.Proxy
}

func realService(t testing.TB, variable string) string {
	t.Helper()
	rig.Real(t)
	value := os.Getenv(variable)
	require.NotEmpty(t, value, "%s is not set: run .ci/setup.d/services.sh and source services.env", variable)
	return value
}

func proxyTo(t testing.TB, address string) *toxiproxy.Proxy {
	t.Helper()
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), address, "127.0.0.1:0", address)
	require.NoError(t, proxy.Start())
	t.Cleanup(proxy.Stop)
	return proxy
}

// newDatabase returns the URL of an empty PostgreSQL database.
func newDatabase(t testing.TB) *url.URL {
	t.Helper()
	server, name := realService(t, "TIDEMARK_TEST_POSTGRES"), "e2e_"+strings.ToLower(rand.Text())
	admin, err := pgx.Connect(t.Context(), server)
	require.NoError(t, err)
	_, err = admin.Exec(t.Context(), "CREATE DATABASE "+name)
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := admin.Exec(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)")
		assert.NoError(t, err)
		assert.NoError(t, admin.Close(context.Background()))
	})
	address, err := url.Parse(server)
	require.NoError(t, err)
	address.Path = name
	return address
}

// newCluster reads config as newHome does. FIRST_KEY, SECOND_KEY and JOURNAL replace its keys and its journal.
func newCluster(t testing.TB, config string) *cluster {
	t.Helper()
	database := newDatabase(t)
	c := &cluster{
		name:     "e2e-" + strings.ToLower(rand.Text()),
		key:      seal.GenerateKey(),
		postgres: proxyTo(t, database.Host),
		neo4j:    proxyTo(t, strings.TrimPrefix(realService(t, "TIDEMARK_TEST_NEO4J"), "bolt://")),
		frontend: proxyTo(t, realService(t, "TIDEMARK_TEST_TEMPORAL")),
	}
	database.Host = c.postgres.Listen
	c.journalURL = database.String()
	t.Cleanup(func() { removeSchedules(t, "default", c.name) })
	c.home = newHome(t, config+fmt.Sprintf(`
keys: ["${FIRST_KEY:-%s}", "${SECOND_KEY:-%[1]s}"]
temporal: {address: %q, task_queue: %s}
journal: {url: "${JOURNAL:-%s}"}
graph: {url: "bolt://%s", username: neo4j, password: "${TIDEMARK_TEST_NEO4J_PASSWORD}"}
`, c.key, c.frontend.Listen, c.name, c.journalURL, c.neo4j.Listen), rig.Options{})
	return c
}

// removeSchedules keeps a finished test's janitor from ticking on the shared server.
func removeSchedules(t testing.TB, namespace, queue string) {
	temporal, err := client.Dial(client.Options{
		HostPort: realService(t, "TIDEMARK_TEST_TEMPORAL"), Namespace: namespace, Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	defer temporal.Close()
	schedules, err := temporal.ScheduleClient().List(context.Background(), client.ScheduleListOptions{})
	require.NoError(t, err)
	for schedules.HasNext() {
		entry, err := schedules.Next()
		require.NoError(t, err)
		if strings.Contains(entry.ID, queue) {
			assert.NoError(t, temporal.ScheduleClient().GetHandle(context.Background(), entry.ID).Delete(context.Background()))
		}
	}
}

// worker starts `tidemark worker`, and returns once it polls.
func (h *home) worker(flags ...string) *process {
	h.t.Helper()
	p := h.spawn(append([]string{"worker"}, flags...)...)
	p.await("ready")
	return p
}

// cypher runs a query that returns one number, on Neo4j itself.
func cypher(t testing.TB, query string, parameters map[string]any) int {
	t.Helper()
	driver, err := neo4j.NewDriverWithContext(realService(t, "TIDEMARK_TEST_NEO4J"), neo4j.BasicAuth("neo4j", realService(t, "TIDEMARK_TEST_NEO4J_PASSWORD"), ""))
	require.NoError(t, err)
	defer driver.Close(t.Context())
	answer, err := neo4j.ExecuteQuery(t.Context(), driver, query, parameters, neo4j.EagerResultTransformer)
	require.NoError(t, err)
	return int(answer.Records[0].Values[0].(int64))
}

// recordedCalls counts the ToolCall nodes of some runs, given their trace ids, whether or not an edge leads to them.
func recordedCalls(t testing.TB, traces ...string) int {
	t.Helper()
	return cypher(t, `MATCH (c:ToolCall) WHERE c.run_id IN $traces RETURN count(c)`, map[string]any{"traces": traces})
}
