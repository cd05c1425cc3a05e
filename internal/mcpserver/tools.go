// Package mcpserver offers Tidemark to coding agents as three MCP tools. A run's
// answer crosses it; its tools' arguments, results, errors and schemas do not.
package mcpserver

import (
	"context"
	"encoding/json"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/tidemark-run/tidemark/internal/service"
	"github.com/tidemark-run/tidemark/ontology"
)

const instructions = `Tidemark runs agents and stored workflows on this team's own model and tools, durably, and returns only the answer. ` +
	`Delegate a goal with graph_orchestrate; find and run a stored workflow with graph_workflows; follow a run with graph_jobs. ` +
	`A run that needs approval waits for a person: no tool here can approve it.`

const aboutEnvelopes = `

A run is returned as an envelope. Read its status:
- completed: output holds the answer.
- running: it goes on without you. Call graph_jobs with its run_id and wait_seconds 45; do not start it again.
- waiting: a person must decide approval_request. Pass its reason on to the user; you cannot approve.
- failed or cancelled: error says why.`

// tool is one MCP tool and the use case behind it.
type tool struct {
	name, title, description string
	request                  reflect.Type
	call                     func(*service.Service, context.Context, ontology.Principal, json.RawMessage, service.Progress) (any, error)
}

func newTool[Request, Result any](name, title, description string,
	use func(*service.Service, context.Context, ontology.Principal, Request, service.Progress) (Result, error),
) tool {
	return tool{name, title, description, reflect.TypeFor[Request](),
		func(svc *service.Service, ctx context.Context, p ontology.Principal, arguments json.RawMessage, progress service.Progress) (any, error) {
			var request Request
			if len(arguments) > 0 {
				if err := service.Decode(arguments, &request); err != nil {
					return nil, err
				}
			}
			return use(svc, ctx, p, request, progress)
		}}
}

func tools() []tool {
	return []tool{
		newTool("graph_orchestrate", "Delegate a goal",
			`Delegate a goal to an agent that runs on the team's own model and MCP tools, and get back only its answer. `+
				`Use it for work that needs the team's systems, or whose tool output would fill your context. `+
				`Usually task is all that you need: Tidemark picks the skill, workflow or tool that fits best, and says which in resolution. `+
				`Example: {"task": "Summarise yesterday's failed deployments"}`+aboutEnvelopes,
			(*service.Service).GraphOrchestrate),
		newTool("graph_workflows", "Find and run workflows",
			`Find, run and export the team's stored multi-step workflows. Start with {"action": "list"}, which gives each workflow's name, description and inputs; `+
				`add task to search them. Then run one: {"action": "execute", "workflow": "release-notes", "inputs": {"repo": "."}}`+aboutEnvelopes,
			(*service.Service).GraphWorkflows),
		newTool("graph_jobs", "Follow a run",
			`Read, steer or cancel a run that graph_orchestrate or graph_workflows started. The envelope's provenance names the tools that it called. `+
				`Example: {"job_id": "run:0123456789abcdef0123456789abcdef", "wait_seconds": 45}`+aboutEnvelopes,
			(*service.Service).GraphJobs),
	}
}

// newServer offers the tools, each served by what handler returns for it.
func newServer(version string, handler func(tool) server.ToolHandlerFunc) *server.MCPServer {
	s := server.NewMCPServer("tidemark", version, server.WithToolCapabilities(false), server.WithInstructions(instructions), server.WithRecovery())
	schemas := service.NewSchemas()
	for _, t := range tools() {
		definition := mcp.NewToolWithRawSchema(t.name, t.description, ontology.JSON(huma.SchemaFromType(schemas, t.request)))
		definition.Title = t.title
		s.AddTool(definition, handler(t))
	}
	return s
}

func progressToken(request mcp.CallToolRequest) mcp.ProgressToken {
	if request.Params.Meta == nil {
		return nil
	}
	return request.Params.Meta.ProgressToken
}

// notifyProgress may drop a notification: the result does not depend on it.
func notifyProgress(ctx context.Context, params map[string]any) {
	_ = server.ServerFromContext(ctx).SendNotificationToClient(ctx, string(mcp.MethodNotificationProgress), params)
}
