package e2e

import o "github.com/tidemark-run/tidemark/ontology"

// accessRows has a row for every route in /openapi.json, every page of the console and every action of every MCP tool.
// TestAccess fails for one that has none. See accessRow for the fields.
var accessRows = []accessRow{
	{route: "GET /openapi.json"},
	{route: "GET /api/whoami"},
	{route: "POST /api/login-links", body: `{}`},
	{route: "GET /metrics", scopes: reading},
	{route: "GET /temporal/", scopes: administering},

	{route: "POST /api/runs", body: `{"workflow": "acl-done"}`, scopes: running, granted: true},
	{route: "GET /api/runs", run: o.Waiting, scopes: runningOrReading, lists: "$RUN"},
	{route: "GET /api/runs/{id}", run: o.Waiting, scopes: runningOrReading},
	{route: "GET /api/runs/{id}/events", run: o.Completed, scopes: runningOrReading},
	{route: "GET /api/runs/{id}/outline", run: o.Completed, scopes: runningOrReading},
	{route: "GET /api/runs/{id}/output", run: o.Completed, scopes: runningOrReading},
	{route: "GET /api/runs/{id}/transcript", run: o.Completed, scopes: runningOrReading},
	{route: "GET /api/runs/{id}/trace", run: o.Completed, scopes: runningOrReading},
	{route: "GET /api/runs/{id}/verify", run: o.Completed, scopes: runningOrReading},
	{route: "GET /api/runs/{id}/why", run: o.Waiting, scopes: runningOrReading},
	{route: "POST /api/runs/{id}/cancel", run: o.Waiting, scopes: running},
	{route: "POST /api/runs/{id}/steer", body: `{"text": "hurry"}`, run: o.Waiting, scopes: running},
	{route: "POST /api/runs/{id}/retry", run: o.Cancelled, scopes: running},
	{route: "POST /api/runs/{id}/forget", run: o.Completed, scopes: running},

	{route: "POST /api/dispatches/preflight", body: `{"document": {}}`, scopes: running},
	{route: "GET /api/runs/{id}/dispatch", run: o.Completed, scopes: runningOrReading, answer: 409},

	{route: "GET /api/approvals", run: o.Waiting, scopes: anyScope, lists: "$APPROVAL"},
	{route: "GET /api/approvals/{id}", id: "$APPROVAL", run: o.Waiting, scopes: anyScope},
	{route: "POST /api/approvals/{id}", id: "$APPROVAL", body: `{"decision": "approved"}`, run: o.Waiting, scopes: approving},

	{route: "GET /api/catalog", scopes: runningOrReading, granted: true, lists: "acl-done"},
	{route: "GET /api/catalog", query: "q=acl+done", scopes: runningOrReading, granted: true, lists: "acl-done"},
	{route: "GET /api/catalog/{name}", id: "acl-done", scopes: runningOrReading, granted: true},
	{route: "GET /api/catalog/{name}/export", id: "acl-done", scopes: runningOrReading, granted: true},
	{route: "POST /api/catalog", body: `{"files": [{"path": "a.yaml", "content": "{name: spare, steps: [{id: a, kind: gate, task: Go}]}"}]}`, scopes: administering},
	{route: "DELETE /api/catalog/{name}", id: "spare", scopes: administering},
	{route: "GET /api/tools", scopes: runningOrReading, granted: true, lists: "rig/lookup"},

	{route: "POST /api/schedules", body: `{"workflow": "acl-done", "name": "leap-day", "cron": "0 0 29 2 *"}`, scopes: running, granted: true},
	{route: "GET /api/schedules", scopes: runningOrReading, granted: true, lists: "leap-day"},
	{route: "POST /api/schedules/{name}/pause", id: "leap-day", scopes: running, granted: true},
	{route: "POST /api/schedules/{name}/resume", id: "leap-day", scopes: running, granted: true},
	{route: "DELETE /api/schedules/{name}", id: "leap-day", scopes: running, granted: true},

	// The rig's model drafts nothing usable, which only a caller who was let in can learn.
	{route: "POST /api/compose", body: `{"goal": "Look up a key"}`, scopes: running, answer: 422},
	{route: "GET /api/stats", scopes: administering},
	{route: "GET /api/outcomes", scopes: administering},

	{route: "POST /api/tokens", body: `{"name": "spare", "scopes": ["admin"]}`, scopes: administering},
	{route: "GET /api/tokens", scopes: administering},
	{route: "DELETE /api/tokens/{name}", id: "spare", scopes: administering},
	{route: "POST /api/hooks/{name}", id: "acl-hook", body: `{"n": 1}`, scopes: running, granted: true},
	{route: "GET /api/notify", scopes: administering},

	// These two pages lead a caller who may only approve to their inbox.
	{route: "GET /{$}", run: o.Waiting, scopes: anyScope, lists: "$RUN"},
	{route: "GET /runs/{id}", run: o.Waiting, scopes: anyScope},
	{route: "POST /runs/{id}/cancel", run: o.Waiting, scopes: running},
	{route: "POST /runs/{id}/steer", body: "text=hurry", run: o.Waiting, scopes: running},
	{route: "POST /runs/{id}/retry", run: o.Cancelled, scopes: running},
	{route: "GET /approvals", query: "run=$RUN", run: o.Waiting, scopes: anyScope, lists: "$APPROVAL"},
	{route: "GET /approvals/{id}", id: "$APPROVAL", run: o.Waiting, scopes: anyScope},
	{route: "POST /approvals/{id}", id: "$APPROVAL", body: "decision=approved", run: o.Waiting, scopes: approving},
	{route: "GET /catalog", scopes: runningOrReading, granted: true, lists: "acl-done"},
	{route: "GET /catalog/{kind}/{name}", id: "acl-done", scopes: runningOrReading, granted: true},
	{route: "POST /catalog/{kind}/{name}", id: "acl-done", scopes: running, granted: true},

	// A tool's row is also tried at its REST twin.
	{route: "graph_orchestrate", body: `{"task": "Hello", "agent_name": "acl-done"}`, scopes: running, granted: true},
	{route: "graph_workflows list", body: `{"action": "list"}`, scopes: runningOrReading, granted: true, lists: "acl-done"},
	{route: "graph_workflows execute", body: `{"action": "execute", "workflow": "acl-done"}`, scopes: running, granted: true},
	{route: "graph_workflows dispatch", body: `{"action": "dispatch", "workflow": "acl-done"}`, scopes: running, granted: true},
	{route: "graph_workflows export", body: `{"action": "export", "workflow": "acl-done"}`, scopes: runningOrReading, granted: true},
	{route: "graph_workflows compile", body: `{"action": "compile", "task": "Look up a key"}`, scopes: running, answer: 422},
	{route: "graph_workflows compile_process", body: `{"action": "compile_process", "workflow": "none"}`, scopes: running, answer: 404},
	{route: "graph_workflows execute_dynamic", body: `{"action": "execute_dynamic", "task": "Look up a key"}`, scopes: running, granted: true, answer: 422},
	{route: "graph_workflows status", body: `{"action": "status", "workflow": "$RUN"}`, run: o.Waiting, scopes: runningOrReading},
	{route: "graph_jobs status", body: `{"action": "status", "job_id": "$RUN"}`, run: o.Waiting, scopes: runningOrReading},
	{route: "graph_jobs steer", body: `{"action": "steer", "job_id": "$RUN", "text": "hurry"}`, run: o.Waiting, scopes: running},
	{route: "graph_jobs cancel", body: `{"action": "cancel", "job_id": "$RUN"}`, run: o.Waiting, scopes: running},
}
