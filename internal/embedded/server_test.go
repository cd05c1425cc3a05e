package embedded_test

import (
	"database/sql"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/tidemark-run/tidemark/internal/embedded"
	"github.com/tidemark-run/tidemark/ontology"
)

const patience, poll = time.Minute, 20 * time.Millisecond

func count(t *testing.T, c client.Client, query string) int64 {
	answer, err := c.CountWorkflow(t.Context(), &workflowservice.CountWorkflowExecutionsRequest{Query: query})
	assert.NoError(t, err)
	return answer.GetCount()
}

// listening counts the TCP sockets on which this process listens.
func listening(t *testing.T) (n int) {
	fds, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Skip("needs /proc")
	}
	own := map[string]bool{}
	for _, fd := range fds {
		target, _ := os.Readlink("/proc/self/fd/" + fd.Name())
		own[target] = true
	}
	for _, table := range []string{"tcp", "tcp6"} {
		text, _ := os.ReadFile("/proc/self/net/" + table)
		for line := range strings.Lines(string(text)) {
			if f := strings.Fields(line); f[3] == "0A" && own["socket:["+f[9]+"]"] {
				n++
			}
		}
	}
	return n
}

func TestServer(t *testing.T) {
	server, c, _ := start(t, options(t))

	t.Run("the frontend is the only listener", func(t *testing.T) { assert.Equal(t, 1, listening(t)) })

	t.Run("the frontend needs the token", func(t *testing.T) {
		for _, key := range []string{"", "wrong", token} {
			o := client.Options{HostPort: server.Address(), ConnectionOptions: client.ConnectionOptions{TLSDisabled: true}, Logger: options(t).Log}
			if key != "" {
				o.Credentials = client.NewAPIKeyStaticCredentials(key)
			}
			outside, err := client.NewLazyClient(o)
			require.NoError(t, err)
			defer outside.Close()
			_, listErr := outside.OperatorService().ListSearchAttributes(t.Context(), &operatorservice.ListSearchAttributesRequest{Namespace: "default"})
			for _, err := range []error{listErr, runBare(t.Context(), outside, "", 1, 1)} {
				if key == token {
					assert.NoError(t, err)
				} else {
					assert.ErrorAs(t, err, new(*serviceerror.PermissionDenied))
				}
			}
		}
	})

	t.Run("errors keep their type in memory", func(t *testing.T) {
		_, err := c.DescribeWorkflowExecution(t.Context(), "absent", "")
		assert.ErrorAs(t, err, new(*serviceerror.NotFound))
	})

	t.Run("search attributes filter the list", func(t *testing.T) {
		_, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: queue, TypedSearchAttributes: temporal.NewSearchAttributes(
			temporal.NewSearchAttributeKeyKeyword(ontology.AttributeRunID).ValueSet("run:1"),
			temporal.NewSearchAttributeKeyKeyword(ontology.AttributeWorkflow).ValueSet("notes"),
			temporal.NewSearchAttributeKeyBool(ontology.AttributeWaiting).ValueSet(true),
		)}, bare, 1, 1)
		require.NoError(t, err)
		require.Eventually(t, func() bool {
			return count(t, c, `TidemarkRunId = "run:1" AND TidemarkWorkflow = "notes" AND TidemarkWaiting = true`) == 1
		}, patience, poll)
		assert.Zero(t, count(t, c, `TidemarkWorkflow = "other"`))
	})

	t.Run("schedules fire", func(t *testing.T) {
		_, err := c.ScheduleClient().Create(t.Context(), client.ScheduleOptions{
			ID:     "tick",
			Spec:   client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: time.Second}}},
			Action: &client.ScheduleWorkflowAction{Workflow: bare, Args: []any{1, 1}, TaskQueue: queue},
		})
		require.NoError(t, err)
		require.Eventually(t, func() bool {
			return count(t, c, `TemporalScheduledById = "tick" AND ExecutionStatus = "Completed"`) > 0
		}, patience, poll)
	})

	t.Run("the UI reads the server", func(t *testing.T) {
		require.NoError(t, runBare(t.Context(), c, "seen-in-ui", 1, 1))
		for path, want := range map[string]string{
			"/": `base: "/temporal"`,
			"/api/v1/namespaces/default/workflows/seen-in-ui": "WORKFLOW_EXECUTION_STATUS_COMPLETED",
		} {
			answer := httptest.NewRecorder()
			server.UI().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, embedded.UIPath+path, nil))
			body, _ := io.ReadAll(answer.Body)
			assert.Equal(t, http.StatusOK, answer.Code)
			assert.Contains(t, string(body), want)
		}
	})
}

func TestRestart(t *testing.T) {
	o := options(t)
	_, c, stop := start(t, o)
	require.NoError(t, runBare(t.Context(), c, "before", 1, 1))
	stop()
	edit := func(script string) {
		db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: o.Path}).String())
		require.NoError(t, err)
		defer db.Close()
		_, err = db.Exec(script)
		require.NoError(t, err)
	}

	edit(`UPDATE tidemark_schema SET version = '99.0' WHERE part = 'temporal'`)
	_, err := embedded.Start(t.Context(), o)
	require.ErrorContains(t, err, "newer Tidemark")

	// The file as version 0.10 left it. The upgrade fails while the table is in its way, and changes nothing.
	edit(`UPDATE tidemark_schema SET version = '0.10' WHERE part = 'temporal'`)
	_, err = embedded.Start(t.Context(), o)
	require.ErrorContains(t, err, "already exists")
	edit(`DROP TABLE current_chasm_executions`)

	moved := options(t)
	moved.Retention = 48 * time.Hour
	require.NoError(t, os.Rename(o.Path, moved.Path))
	o = moved
	_, c, stop = start(t, o)
	require.NoError(t, c.GetWorkflow(t.Context(), "before", "").Get(t.Context(), nil))
	require.NoError(t, runBare(t.Context(), c, "after", 1, 1))
	namespace, err := c.WorkflowService().DescribeNamespace(t.Context(), &workflowservice.DescribeNamespaceRequest{Namespace: "default"})
	require.NoError(t, err)
	assert.Equal(t, o.Retention, namespace.Config.WorkflowExecutionRetentionTtl.AsDuration())
	stop()
	edit(`SELECT * FROM current_chasm_executions`)
}
