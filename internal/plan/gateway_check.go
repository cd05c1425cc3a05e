package plan

import (
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/ontology"
)

// economyRoute serves model_class economy.
const economyRoute = "economy"

// checkGoal refuses, by name, every parameter that is wrong in itself or not implemented.
func checkGoal(req ontology.RunRequest, cfg *config.Config) error {
	goal, r := req.Goal, &report{}
	p := place{report: r}
	p.key("execution_mode").oneOf(goal.ExecutionMode, "auto", string(ontology.ModeGraph), string(ontology.ModeParallel))
	p.key("reasoning_effort").oneOf(goal.ReasoningEffort, "low", "medium", "high")
	p.key("model_class").oneOf(goal.ModelClass, "standard", economyRoute)
	p.key("response_format").oneOf(goal.ResponseFormat, "text", "json")
	p.key("max_steps").notNegative(int64(goal.MaxSteps))
	p.key("budget_tokens").notNegative(goal.BudgetTokens)
	p.key("timeout_seconds").notNegative(int64(goal.TimeoutSeconds))
	graph, parallel := goal.ExecutionMode == string(ontology.ModeGraph), isParallel(goal)
	for _, rule := range []struct {
		broken       bool
		key, message string
	}{
		{strings.TrimSpace(req.Task) == "" && goal.AgentName == "" && goal.SkillName == "", "task", "state the goal"},
		{req.Workflow != "", "workflow", "a goal names its workflow in agent_name"},
		{goal.SkillName != "" && goal.AgentName != "", "agent_name", "give skill_name or agent_name, not both"},
		{goal.ToolServer != "" && goal.SkillName == "", "tool_server", "needs skill_name; to give the general agent a server's tools, name the server in agent_name"},
		{graph && (goal.SkillName == "" || goal.ToolServer == "" || len(goal.AllowedTools) == 0), "execution_mode", "pydantic_graph needs skill_name, tool_server and allowed_tools"},
		{parallel && len(goal.RequiredTools) > 0, "required_tools", "is for one agent, and parallel_engine runs several"},
		{strings.Contains(goal.AgentName, "/") && (parallel || len(goal.AllowedTools) > 0), "agent_name", "a tool runs alone: leave out allowed_tools and execution_mode"},
		{strings.HasSuffix(goal.AgentName, "/*"), "agent_name", "name one tool, or the server alone"},
		{goal.TimeoutSeconds > maxTimeoutSeconds, "timeout_seconds", "is over the limit of a year"},
		{goal.ContextRef != "", "context_ref", "is not implemented: pass the text in context"},
		{goal.CredRef != "", "cred_ref", "is not implemented: a server's credentials come from the config"},
		{goal.Grounding != "" && goal.Grounding != "required", "grounding", "only required is implemented"},
		{len(goal.AllowedTools)+len(goal.RequiredTools) > maxNamedTools, "allowed_tools", "with required_tools, holds more than the limit of 1000 names"},
	} {
		if rule.broken {
			p.key(rule.key).errorf("%s", rule.message)
		}
	}
	if goal.ToolServer != "" {
		p.key("tool_server").check(configured("MCP server", "mcpServers", goal.ToolServer, cfg.Servers))
	}
	if goal.ModelClass == economyRoute {
		p.key("model_class").check(checkRoute(cfg, economyRoute))
	}
	checkTools(p.key("allowed_tools"), goal.AllowedTools, cfg)
	checkTools(p.key("required_tools"), goal.RequiredTools, cfg)
	if slices.ContainsFunc(goal.RequiredTools, func(tool string) bool { return strings.HasSuffix(tool, "/*") }) {
		p.key("required_tools").errorf("name each tool, not server/*")
	}
	return ontology.Refusal(ontology.CodeInvalid, r.faults)
}

const (
	maxNamedTools     = 1000
	maxTimeoutSeconds = 365 * 24 * 60 * 60
)

func isParallel(goal *ontology.Goal) bool {
	return goal.AgentName == ParallelAgent || goal.ExecutionMode == string(ontology.ModeParallel)
}

// agentOnly names a parameter of the goal that a workflow cannot honour, or is empty.
func agentOnly(goal *ontology.Goal) string {
	switch {
	case len(goal.AllowedTools) > 0:
		return "allowed_tools"
	case len(goal.RequiredTools) > 0:
		return "required_tools"
	case goal.ReadOnly:
		return "read_only"
	case goal.ResponseFormat == "json":
		return "response_format"
	case isParallel(goal):
		return "parallel_engine"
	}
	return ""
}
